"""Settings, grouped by stage. They import nothing heavier than pydantic."""
