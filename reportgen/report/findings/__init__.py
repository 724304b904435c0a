"""The wording of each type of finding. A renderer reads conclusions, and draws none."""
