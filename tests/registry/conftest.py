from plugin_tools import own_registry  # noqa: F401
