"""What a caller should know about an answer that is not an error."""

from dataclasses import dataclass, field

from dnn.errors import counted, listed


@dataclass
class Notices:
    """Kept as counts, so that the parts of a large prediction add up to one notice."""

    unseen: dict[str, int] = field(default_factory=dict)  # cells with an unknown category, by column
    notes: list[str] = field(default_factory=list)

    def count_unseen(self, column: str, cells: int) -> None:
        self.unseen[column] = self.unseen.get(column, 0) + cells

    def add(self, texts: list[str], unseen: dict[str, int]) -> None:
        """Takes in another part's `texts()` and `unseen`."""
        for column, cells in unseen.items():
            self.count_unseen(column, cells)
        self.notes += [text for text in texts[: -1 if unseen else None] if text not in self.notes]

    def texts(self) -> list[str]:
        if not self.unseen:
            return self.notes
        cells = counted(sum(self.unseen.values()), "cell")
        return [
            *self.notes,
            f"{cells} in {listed(sorted(self.unseen))} had an unseen category, which counts as unknown",
        ]
