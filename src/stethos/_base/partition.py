"""Classes of items that have been joined, as in union-find. SciPy's takes long to import."""

from typing import TypeVar

Item = TypeVar("Item")


class Partition(dict[Item, Item]):
    """Each item's parent. One without a parent stands for its class."""

    def root(self, item: Item) -> Item:
        while item in self:
            self[item] = self.get(self[item], self[item])  # so that the paths stay short
            item = self[item]
        return item

    def join(self, kept: Item, other: Item) -> None:
        """Let the root of `kept` stand for both classes."""
        if self.root(kept) != self.root(other):
            self[self.root(other)] = self.root(kept)
