report=None
