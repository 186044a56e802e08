"""What the agent is asked to do."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Subtopic:
    title: str
    question: str
    opening: str
    """How the answer begins. A small model is given this, and finishes the sentence."""


@dataclass(frozen=True)
class Task:
    ship: str

    @property
    def text(self) -> str:
        return (
            f"Write a report on the ship {self.ship}, in three sections: "
            "Route (the port she sailed to), Crew (her captain) and Funding (her banker)."
        )

    @property
    def subtopics(self) -> list[Subtopic]:
        ship = f"the ship {self.ship}"
        return [
            Subtopic(
                "Route",
                f"To which port did {ship} sail?",
                f"The ship {self.ship} sailed to the port of",
            ),
            Subtopic("Crew", f"Who was the captain of {ship}?", f"The captain of {ship} was"),
            Subtopic(
                "Funding", f"Which banker paid for {ship}?", f"The banker who paid for {ship} was"
            ),
        ]
