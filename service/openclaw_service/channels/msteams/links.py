"""A file's link lets anyone read the file, so it is stored only in encrypted form."""

import base64
import hmac

from cryptography.fernet import Fernet, InvalidToken

from openclaw_store import DownloadRefused, InboundMessage


class Links:
    """The key comes from the bot's password, which outlasts a restart and is in no row."""

    def __init__(self, password: str) -> None:
        key = hmac.digest(password.encode(), b"openclaw-store: file links", "sha256")
        self._cipher = Fernet(base64.urlsafe_b64encode(key))

    def hidden_in(self, message: InboundMessage) -> InboundMessage:
        files = tuple(
            file.model_copy(update={"ref": self._cipher.encrypt(file.ref.encode()).decode()})
            for file in message.attachments
        )
        return message.model_copy(update={"attachments": files})

    def reveal(self, ref: str) -> str:
        try:
            return self._cipher.decrypt(ref).decode()
        except InvalidToken:
            raise DownloadRefused("the file came before appPassword was changed") from None
