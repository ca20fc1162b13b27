"""A convex polygon that half-planes cut down: the state of a cutting-plane search in two variables."""

import math
from dataclasses import dataclass
from typing import Self

Point = tuple[float, float]


@dataclass
class Polygon:
    """Its corners run anticlockwise."""

    corners: list[Point]

    @classmethod
    def square(cls, side: float) -> Self:
        side = float(side)
        return cls([(0.0, 0.0), (side, 0.0), (side, side), (0.0, side)])

    def _heights(self, origin: Point, normal: Point) -> list[float]:
        return [normal[0] * (x - origin[0]) + normal[1] * (y - origin[1]) for x, y in self.corners]

    def lowest(self, origin: Point, normal: Point) -> float:
        """The least value of normal . (p - origin); infinite if nothing is left."""
        return min(self._heights(origin, normal), default=math.inf)

    def cut(self, origin: Point, normal: Point, limit: float) -> None:
        """Keep the points p with normal . (p - origin) <= limit. A cut that isn't finite is ignored."""
        heights = [height - limit for height in self._heights(origin, normal)]
        if not math.isfinite(sum(heights)):
            return
        kept = []
        for i, (point, height) in enumerate(zip(self.corners, heights, strict=True)):
            if (height > 0) != (heights[i - 1] > 0):
                # Measure from the nearer end, which keeps small coordinates accurate.
                near, far = (i, i - 1) if abs(height) < abs(heights[i - 1]) else (i - 1, i)
                (x, y), (to_x, to_y) = self.corners[near], self.corners[far]
                share = heights[near] / (heights[near] - heights[far])
                kept.append((x + share * (to_x - x), y + share * (to_y - y)))
            if height <= 0:
                kept.append(point)
        self.corners = kept

    def _fan(self, apex: Point) -> list[float]:
        """Twice the signed area of the triangle from `apex` to each side."""
        arms = [(x - apex[0], y - apex[1]) for x, y in self.corners]
        return [arms[i - 1][0] * y - arms[i - 1][1] * x for i, (x, y) in enumerate(arms)]

    def holds(self, point: Point) -> bool:
        return min(point) > 0 and min(self._fan(point), default=-1.0) >= 0

    def centroid(self) -> Point | None:
        """The centre of gravity: any cut through it removes 4/9 of the area or more. None without area."""
        corners = self.corners
        areas = self._fan(corners[0]) if corners else []
        if not (total := sum(areas)) > 0:
            return None
        x, y = (
            sum(area * (corners[0][k] + corners[i - 1][k] + corners[i][k]) for i, area in enumerate(areas))
            for k in (0, 1)
        )
        return (x / total / 3, y / total / 3) if x > 0 and y > 0 else None
