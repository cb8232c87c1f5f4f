"""What an event leaves out: the names of people and chats, and how a thread began."""

import asyncio
from contextlib import suppress

from openclaw_service.channels.http import Json, RequestFailed
from openclaw_service.channels.lookups import Lookups
from openclaw_service.channels.slack.api import SlackApi
from openclaw_service.channels.slack.inbound import SlackChat, SlackMessage
from openclaw_store import ChatType, Refused, Sender

_PATIENCE_SECONDS = 0.7  # a message can need three, and Slack wants its answer in 3 s


class Directory:
    """A message never fails for want of a name."""

    def __init__(self, api: SlackApi) -> None:
        self._api = api
        self._answers = Lookups(self._fetch)

    async def kind(self, chat_id: str) -> ChatType:
        """It decides the session, so unlike a name it is waited for, and a failure rises."""
        answer = await self._answers.get(("conversations.info", ("channel", chat_id)))
        return "group" if answer.get("channel", {}).get("is_mpim") else "channel"

    async def chat(self, chat_id: str, kind: ChatType) -> SlackChat:
        if kind == "direct":
            return SlackChat(chat_id, kind)
        info = (await self._ask("conversations.info", channel=chat_id)).get("channel", {})
        return SlackChat(chat_id, kind, f"#{info['name']}" if "name" in info else None)

    async def author(self, post: SlackMessage) -> Sender:
        if post.user is None:
            return Sender(id=post.bot_id or "", username=post.username, is_bot=True)
        return await self.user(post.user, is_bot=post.bot_id is not None)

    async def user(self, user_id: str, is_bot: bool = False) -> Sender:
        user = (await self._ask("users.info", user=user_id)).get("user", {})
        name = user.get("profile", {}).get("display_name") or user.get("real_name")
        return Sender(id=user_id, name=name, username=user.get("name"), is_bot=is_bot)

    async def thread_root(self, chat_id: str, thread: str) -> SlackMessage | None:
        answer = await self._ask("conversations.replies", channel=chat_id, ts=thread, limit=1)
        return (
            SlackMessage.model_validate(answer["messages"][0]) if answer.get("messages") else None
        )

    async def _ask(self, method: str, **arguments: str | int) -> Json:
        with suppress(RequestFailed, TimeoutError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                return await self._answers.get((method, *arguments.items()))
        return {}

    async def _fetch(self, question: tuple[str, *tuple[tuple[str, str | int], ...]]) -> Json:
        try:
            return await self._api.call(question[0], **dict(question[1:]))
        except RequestFailed as failure:
            if isinstance(failure.outcome, Refused):  # such as a missing scope: do not ask again
                return {}
            raise
