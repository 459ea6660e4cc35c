"""The reports' figures. Only this package imports matplotlib."""
