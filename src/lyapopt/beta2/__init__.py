"""Which beta2 a training run needs. docs/beta2.md gives the method and the reasons for its constants."""
