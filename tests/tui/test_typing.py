import asyncio


async def test_up_and_down_recall_what_was_sent_and_keep_what_was_being_typed(chat):
    async with chat() as user:
        await user.types("first\nin two lines")
        await user.sees("re: first")
    async with chat() as user:
        await user.sees("re: first")
        for _ in range(2):
            await user.types("second")
        user.app.composer.insert("unfinished")
        seen = []
        for key in ("up", "up", "up", "up", "down", "down", "down", "down"):
            await user.press(key)
            seen.append(user.app.composer.text)
        assert seen == ["second", *["first\nin two lines"] * 4, "second", *["unfinished"] * 2]


async def test_tab_completes_a_command_and_its_value_and_leaves_other_text_alone(chat):
    async with chat() as user:
        await user.press(*"/st")
        await user.sees("/stop /status /steer")
        await user.press("backspace", "backspace", *"Th", "tab")
        await user.sees("off minimal low")
        await user.press("l", "tab")
        assert user.app.composer.text == "/think low "
        await user.press(*"/st", "tab")
        assert user.app.composer.text == "/think low /st"
        assert user.app.composer.has_focus


async def test_a_session_opened_in_mid_answer_shows_its_start(chat, harness):
    harness.model.will("The start", asyncio.Event())
    await harness.person("ann").says("hi")
    async with chat("agent:main:memory:direct:ann") as user:
        await user.waits_for(lambda: user.log == ["hi", "The start"])
