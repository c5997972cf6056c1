class Mesh:
    __slots__ = ("cells", "spacing")

    def __init__(self, cells, spacing):
        self.cells, self.spacing = cells, spacing

    @classmethod
    def unit(cls, cells):
        return cls(cells, 1.0 / cells)

    def __eq__(self, other):
        return isinstance(other, Mesh) and (self.cells, self.spacing) == (other.cells, other.spacing)

    def __hash__(self):
        return hash((self.cells, self.spacing))
