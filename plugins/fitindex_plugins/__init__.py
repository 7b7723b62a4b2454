"""The built-in plugins. Like any third party's, they import only `fitindex` and its `numerics`."""
