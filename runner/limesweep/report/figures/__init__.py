"""Figures. They use no pyplot state, and a user's text in them is never read as markup."""
