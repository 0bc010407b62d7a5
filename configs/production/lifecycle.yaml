# Watches the champion of "credit" every night, and replaces it when a challenger proves better.
# Try it once with `outfold run`: the first run trains the first champion.
flow: lifecycle
schedule: "30 2 * * *"
timezone: Europe/Madrid

register: credit
target: Status
data: ../../data/credit.csv # the newest batch, with or without labels
# archive: batches/*.csv    # the earlier rows
# labels: outcomes.csv      # labels that came later...
# id: application           # ...and the column that joins them
window: 5000 rows
due_after: 30
