"""The kinds, quantities, selectors and Status errors. No I/O."""
