"""Data validation: profiles of tables, and the contract, an expectation suite learnt from one."""
