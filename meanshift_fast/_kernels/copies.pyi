from typing import final

from .arrays import Array

@final
class Shapes:
    def __init__(self, tables: list[Array], use_centre: list[bool]) -> None: ...

def table_nodes() -> Array: ...
