"""Items that occur together: frequent itemsets, and the rules that survive testing."""
