"""Has the data changed, and can the model still be trusted on it?"""
