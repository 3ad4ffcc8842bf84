"""All that the panes draw from."""

from typing import NamedTuple

from fundus_viewer.gui.state.other_images import OtherImages
from fundus_viewer.gui.state.prognosis import Prognosis
from fundus_viewer.gui.state.session import Session
from fundus_viewer.gui.state.view_settings import ViewSettings


class Scene(NamedTuple):
    session: Session
    settings: ViewSettings
    prognosis: Prognosis
    others: OtherImages

    @staticmethod
    def of(session: Session) -> Scene:
        return Scene(session, ViewSettings(), Prognosis(session), OtherImages(session))
