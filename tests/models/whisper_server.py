"""openai/whisper-tiny behind OpenAI's transcription request, for WAV files. It prints its port.

It needs a Python with torch, transformers and aiohttp.
"""

import socket
import wave

import numpy as np
from aiohttp import web
from transformers import pipeline

RATE = 16_000

recognize = pipeline("automatic-speech-recognition", "openai/whisper-tiny")


async def transcribe(request):
    form = await request.post()
    with wave.open(form["file"].file, "rb") as audio:
        samples = np.frombuffer(audio.readframes(audio.getnframes()), np.int16) / 2**15
        places = np.arange(0, len(samples), audio.getframerate() / RATE)
    resampled = np.interp(places, np.arange(len(samples)), samples).astype(np.float32)
    heard = recognize(resampled, generate_kwargs={"language": form.get("language")})
    return web.json_response({"text": heard["text"]})


app = web.Application()
app.router.add_post("/v1/audio/transcriptions", transcribe)
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
web.run_app(app, sock=listener, print=None)
