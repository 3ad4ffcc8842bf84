"""The visits and the injections, to scale in time. Those that have room get a thumbnail."""

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QPolygonF
from PySide6.QtWidgets import QToolTip, QWidget

from fundus_viewer.gui.panels.growth_chart import COLOURS
from fundus_viewer.gui.state.session import Session
from fundus_viewer.gui.state.view_settings import Layer, ViewSettings
from fundus_viewer.gui.thumbnails import Thumbnails, paint_thumbnail
from fundus_viewer.gui.widgets import ALERT, BLUE, FAINT, INK, PANEL, RAISED
from fundus_viewer.imaging.display import date_colours
from fundus_viewer.measures.series import VisitResult
from fundus_viewer.reports import words
from fundus_viewer.reports.chart import Ink
from fundus_viewer.study.terms import Status

PICTURE_PX = 56
TOP_PX = 6
AXIS_Y = TOP_PX + PICTURE_PX + 14
MARGIN_PX = 48
LABEL_PX = 78
GAP_PX = 9
"""Between images of one day, or of none."""

UNDATED_SHARE = 0.07
"""Of the width, for each visit without a date."""

SIGNS = {Status.SIGNED: "✓", Status.UNGRADABLE: "×"}


class Timeline(QWidget):
    """Hollow is proposed, filled corrected, ticked signed and crossed ungradable; “!” asks for a look."""

    def __init__(self, session: Session, settings: ViewSettings, thumbnails: Thumbnails) -> None:
        super().__init__()
        self._session = session
        self._settings = settings
        self._thumbnails = thumbnails
        self.setFixedHeight(AXIS_Y + 28)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        session.measured.connect(self._measured)
        for signal in (session.moved, settings.changed):
            signal.connect(self._changed)
        thumbnails.arrived.connect(self._changed)
        self._measured()

    def _changed(self) -> None:
        self.update()

    def _measured(self) -> None:
        self._to_check = {one.visit.id for one in self._session.result.visits if self._session.needs_a_look(one)}
        undated = sum(one.visit.date is None for one in self._session.result.visits)
        self._undated_share = min(UNDATED_SHARE * undated, 0.5)
        self.update()

    def _days(self) -> list[int]:
        result = self._session.result
        days = [one.visit.date.toordinal() for one in result.visits if one.visit.date]
        return days and days + [
            day.toordinal() for course in result.courses for day in (course.start, *course.injections)
        ]

    def _x_of_day(self, day: int, first: int, last: int) -> float:
        room = (self.width() - 2 * MARGIN_PX) * (1 - self._undated_share)
        return MARGIN_PX + room * ((day - first) / (last - first) if last > first else 0.5)

    def places(self) -> list[float]:
        """Visits without a date follow the others."""
        visits = self._session.result.visits
        days = self._days()
        right = self.width() - MARGIN_PX
        first, last = min(days, default=0), max(days, default=0)
        xs = [self._x_of_day(one.visit.date.toordinal(), first, last) for one in visits if one.visit.date]
        undated = len(visits) - len(xs)
        start = self._x_of_day(last, first, last) if xs else 0
        xs += [start + (right - start) * (n + 1) / (undated + (not days)) for n in range(undated)]
        gap = min(GAP_PX, (right - MARGIN_PX) / len(xs))
        for n in range(1, len(xs)):
            xs[n] = max(xs[n], xs[n - 1] + gap)
        return [min(x, right - (len(xs) - 1 - n) * gap) for n, x in enumerate(xs)]

    def _with_room(self, xs: list[float], room: float) -> list[int]:
        """The visit in view always has room. The others get it from the latest back."""
        chosen = [self._session.index]
        for n in reversed(range(len(xs))):
            if all(abs(xs[n] - xs[other]) >= room for other in chosen):
                chosen.append(n)
        return chosen

    def _visit_at(self, place: QPointF) -> int:
        xs = self.places()
        among = self._with_room(xs, PICTURE_PX + 2) if place.y() < AXIS_Y - 10 else []
        under = [n for n in among if abs(xs[n] - place.x()) <= PICTURE_PX / 2]
        return min(under or range(len(xs)), key=lambda n: abs(xs[n] - place.x()))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._session.go_to(self._visit_at(event.position()))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._session.go_to(self._visit_at(QPointF(event.position().x(), AXIS_Y)))

    def event(self, event: QEvent) -> bool:
        if not isinstance(event, QHelpEvent):
            return super().event(event)
        result = self._session.result
        one = result.visits[self._visit_at(QPointF(event.pos()))]
        lines = [f"{words.visit_name(result, one)} · {words.how_large(one).value} · {words.STATES[one.status]}"]
        QToolTip.showText(event.globalPos(), "\n".join(lines + [flag.text for flag in one.warnings]), self)
        return True

    def paintEvent(self, _: QPaintEvent) -> None:
        session = self._session
        visits = session.result.visits
        xs = self.places()
        onset = self._onset_colours()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            font = painter.font()
            font.setPixelSize(11)
            painter.setFont(font)
            painter.fillRect(QRectF(MARGIN_PX, AXIS_Y - 1, self.width() - 2 * MARGIN_PX, 2), QColor(RAISED))
            self._paint_treatment(painter)
            for n in self._with_room(xs, PICTURE_PX + 2):
                self._paint_picture(painter, visits[n], xs[n])
            radius = min(6.0, self.width() / len(xs) / 3)
            for one, x in zip(visits, xs, strict=True):
                self._paint_mark(painter, one, QPointF(x, AXIS_Y), radius, onset.get(one.visit.id))
            for n in self._with_room(xs, LABEL_PX):
                painter.setPen(QColor(INK if n == session.index else FAINT))
                _write(painter, QPointF(xs[n], AXIS_Y + 18), words.visit_name(session.result, visits[n]))

    def _onset_colours(self) -> dict[int, QColor]:
        result = self._session.result
        joined = result.joined if Layer.ONSET in self._settings.layers else []
        if not joined:
            return {}
        colours = date_colours(result.timeline(joined))
        return {one.visit.id: QColor.fromRgbF(*colour) for one, colour in zip(joined, colours, strict=True)}

    def _paint_treatment(self, painter: QPainter) -> None:
        days = self._days()
        if not days:
            return
        first, last = min(days), max(days)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(COLOURS[Ink.TREATMENT]))
        for course in self._session.result.courses:
            stop = min(course.stop.toordinal(), last) if course.stop else last
            left, right = (self._x_of_day(day, first, last) for day in (course.start.toordinal(), stop))
            painter.drawRect(QRectF(left, AXIS_Y - 1, right - left, 2))
            for day in course.injections:
                tip = QPointF(self._x_of_day(day.toordinal(), first, last), AXIS_Y - 2)
                painter.drawPolygon(QPolygonF([tip, tip + QPointF(-3, -9), tip + QPointF(3, -9)]))

    def _paint_picture(self, painter: QPainter, one: VisitResult, x: float) -> None:
        square = QRectF(round(x - PICTURE_PX / 2), TOP_PX, PICTURE_PX, PICTURE_PX)
        is_current = one is self._session.current
        painter.setOpacity(1 if is_current else 0.75)
        paint_thumbnail(
            painter, self._thumbnails.of_image(one.visit.pixels, self._session.series.modality), square, 0.7
        )
        painter.setOpacity(1)
        if is_current:
            painter.setPen(QPen(QColor(BLUE), 2))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRect(square)

    def _paint_mark(
        self, painter: QPainter, one: VisitResult, place: QPointF, radius: float, onset: QColor | None
    ) -> None:
        asks = one.visit.id in self._to_check
        colour = onset or QColor(ALERT if asks else BLUE)
        is_filled = asks or onset is not None or one.status in (Status.CORRECTED, Status.SIGNED)
        painter.setPen(QPen(QColor(INK) if one is self._session.current else colour, 1.5))
        painter.setBrush(colour if is_filled else QColor(PANEL))
        painter.drawEllipse(place, radius, radius)
        if sign := "!" if asks else SIGNS.get(one.status):
            painter.setPen(QColor(PANEL if is_filled else INK))
            _write(painter, place, sign)


def _write(painter: QPainter, middle: QPointF, text: str) -> None:
    painter.drawText(QRectF(middle.x() - 50, middle.y() - 8, 100, 16), Qt.AlignmentFlag.AlignCenter, text)
