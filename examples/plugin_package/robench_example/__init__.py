"""An installable robench plugin. This file imports nothing, so that `robench list` stays quick."""
