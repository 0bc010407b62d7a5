from outfold.structure.duplicates import stacked_duplicate_sets as find_copies
from outfold.structure.groups import stacked_group_codes as group_numbers

__all__ = ["find_copies", "group_numbers"]
