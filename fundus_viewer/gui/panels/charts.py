"""The timeline, the growth curve and the training curve, painted directly so that they follow at once."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QPolygonF
from PySide6.QtWidgets import QSizePolicy, QWidget

from fundus_viewer.gui.state.session import Session
from fundus_viewer.gui.widgets import ALERT, AMBER, BLUE, FAINT, INK, PANEL, RAISED
from fundus_viewer.imaging.display import date_colours
from fundus_viewer.measures.series import SeriesResult
from fundus_viewer.reports import words

CENTRE = Qt.AlignmentFlag.AlignCenter


def _painter(widget: QWidget) -> QPainter:
    painter = QPainter(widget)
    font = widget.font()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    font.setPixelSize(11)
    painter.setFont(font)
    return painter


def _write(painter: QPainter, x: float, y: float, text: str, colour: str = FAINT) -> None:
    """Centred on a point, but kept within the widget."""
    width = painter.fontMetrics().horizontalAdvance(text) + 2
    painter.setPen(QColor(colour))
    left = min(max(x - width / 2, 0), painter.window().width() - width)
    painter.drawText(QRectF(left, y - 8, width, 16), CENTRE, text)


class _VisitChart(QWidget):
    """A click goes to the nearest visit."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        session.measured.connect(self._changed)
        session.moved.connect(self._changed)

    def _changed(self) -> None:
        self.update()

    def places(self) -> dict[int, QPointF]:
        raise NotImplementedError

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if places := self.places():
            self.session.go_to(min(places, key=lambda n: (places[n] - event.position()).manhattanLength()))

    mouseMoveEvent = mousePressEvent


class Timeline(_VisitChart):
    """Hollow is proposed, filled corrected, ticked signed and crossed ungradable; “!” asks for a look."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.setFixedHeight(58)
        self.colour_by_date = False

    def places(self) -> dict[int, QPointF]:
        result = self.session.result
        room = self.width() - 90
        dated = [one for one in result.visits if one.visit.date] or result.visits
        gap = min(18, room / len(result.visits))
        spread = room - gap * (len(result.visits) - len(dated))
        xs = [share * spread for share in result.timeline(dated)] + [room] * (len(result.visits) - len(dated))
        for n in range(1, len(xs)):  # images of one day, or of none, stand side by side
            xs[n] = max(xs[n], xs[n - 1] + gap / 2)
        for n in reversed(range(len(xs))):
            xs[n] = min(xs[n], room - (len(xs) - 1 - n) * gap / 2)
        return {n: QPointF(45 + (x if len(xs) > 1 else room / 2), 26) for n, x in enumerate(xs)}

    def paintEvent(self, _: QPaintEvent) -> None:
        session = self.session
        places = self.places()
        radius = min(7.0, self.width() / len(places) / 3)
        joined = session.result.joined
        onset = (
            dict(zip((one.visit.id for one in joined), date_colours(session.result.timeline(joined)), strict=True))
            if joined and self.colour_by_date
            else {}
        )
        with _painter(self) as painter:
            painter.setPen(QPen(QColor(RAISED), 2))
            painter.drawLine(places[0], places[len(places) - 1])
            here = places[session.index].x()
            free = -1.0
            for n, one in enumerate(session.result.visits):
                place = places[n]
                current = n == session.index
                colour = (
                    QColor.fromRgbF(*onset[one.visit.id])
                    if one.visit.id in onset
                    else QColor(AMBER if current else BLUE)
                )
                painter.setPen(QPen(QColor(AMBER) if current else colour, 2))
                painter.setBrush(colour if one.status in ("corrected", "signed") or onset else QColor(PANEL))
                painter.drawEllipse(place, radius + 2 * current, radius + 2 * current)
                if mark := {"signed": "✓", "ungradable": "×"}.get(one.status):
                    _write(painter, place.x(), place.y(), mark, PANEL if mark == "✓" else INK)
                if one.warnings:
                    _write(painter, place.x(), 8, "!", ALERT)
                if current or (place.x() > free and abs(place.x() - here) > 76):
                    _write(painter, place.x(), 47, words.visit_name(session.result, one), INK if current else FAINT)
                    free = place.x() + 76


class GrowthCurve(_VisitChart):
    """Visits that the fit leaves out are hollow, with the reason beside them."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.setMinimumHeight(110)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self._drawn = session.result

    @property
    def _result(self) -> SeriesResult:
        """For the moment that a correction takes to reach the other visits, the last curve stays, greyed out."""
        if not self.session.renewing:
            self._drawn = self.session.result
        return self._drawn

    def _place(self, x: float, y: float) -> QPointF:
        first, last, top = self._range
        across = (x - first) / (last - first) if last > first else 0.5
        return QPointF(14 + across * (self.width() - 28), self.height() - 22 - y / top * (self.height() - 42))

    def places(self) -> dict[int, QPointF]:
        points = self._result.curve()
        ids = [one.visit.id for one in self._result.visits]
        self._range = (points[0].x, points[-1].x, max(point.y for point in points) or 1) if points else (0, 0, 1)
        return {ids.index(point.result.visit.id): self._place(point.x, point.y) for point in points}

    def paintEvent(self, _: QPaintEvent) -> None:
        result = self._result
        places = self.places()
        if not places:
            return
        points = result.curve()
        (first, last, top) = self._range
        with _painter(self) as painter:
            painter.setOpacity(0.35 if self.session.renewing else 1)
            painter.setPen(QColor(RAISED))
            for level in (0, top):
                painter.drawLine(
                    QPointF(0, self._place(0, level).y()), QPointF(self.width(), self._place(0, level).y())
                )
            for treatment in result.courses if result.dated else ():
                start = treatment.start.toordinal()
                stop = treatment.stop.toordinal() if treatment.stop else last
                painter.fillRect(
                    QRectF(self._place(start, top), self._place(max(stop, start), 0)), QColor(255, 255, 255, 18)
                )
            _write(painter, 0, 10, words.figure(top, "mm²", 1) if result.scaled else f"{top:,.0f} pixels")
            for point in {first: points[0], last: points[-1]}.values():
                _write(painter, self._place(point.x, 0).x(), self.height() - 8, words.visit_name(result, point.result))
            if line := result.fitted_line():
                painter.setPen(QPen(QColor(BLUE), 1.2))
                painter.drawLine(*(self._place(date.toordinal(), area) for date, area in line))
            for (n, place), point in zip(places.items(), points, strict=True):
                colour = QColor(AMBER if n == self.session.index else ALERT if point.left_out else BLUE)
                painter.setPen(QPen(colour, 1.5))
                painter.setBrush(QColor(PANEL) if point.left_out else colour)
                painter.drawEllipse(place, 3.5, 3.5)
                first_of_its_kind = point is next(other for other in points if other.left_out is point.left_out)
                if point.left_out and (first_of_its_kind or n == self.session.index):
                    _write(
                        painter,
                        place.x(),
                        place.y() + (13 if point.y > top / 2 else -13),
                        words.LEFT_OUT[point.left_out],
                        ALERT,
                    )


class LossCurve(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.losses: list[float] = []
        self.setFixedHeight(70)

    def add(self, loss: float) -> None:
        self.losses.append(0.8 * self.losses[-1] + 0.2 * loss if self.losses else loss)
        self.update()

    def paintEvent(self, _: QPaintEvent) -> None:
        with _painter(self) as painter:
            _write(painter, self.width(), 8, "error while learning")
            top = max(self.losses, default=0) or 1
            step = self.width() / max(len(self.losses), 100)
            painter.setPen(QPen(QColor(BLUE), 1.5))
            painter.drawPolyline(
                QPolygonF([QPointF(n * step, 2 + (1 - loss / top) * 66) for n, loss in enumerate(self.losses)])
            )
