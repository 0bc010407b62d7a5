"""Cross-validation: stratified k-fold, group k-fold, forward chaining and spatial blocks."""
