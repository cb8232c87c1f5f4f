"""Pictures: recognised by their content, and made upright and small enough for any provider."""

from contextlib import suppress
from pathlib import Path

from PIL import ExifTags, Image, ImageFile, ImageOps

from openclaw_store.limits import MAX_PICTURE_BYTES, MAX_PICTURE_PIXELS, MAX_PICTURE_SIDE
from openclaw_store.media.contents import Unreadable

_TAKEN_BY_MODELS = ("JPEG", "PNG", "GIF", "WEBP")
_CONVERTED = ("AVIF", "HEIF", "TIFF", "BMP")
_JPEG_QUALITIES = (85, 60, 30)


def type_if_fit(path: Path) -> str | None:
    """The MIME type of a picture that can go to a model as it is. Its cost is small and bounded."""
    if path.stat().st_size > MAX_PICTURE_BYTES:
        return None
    with suppress(Exception), Image.open(path, formats=_TAKEN_BY_MODELS) as image:
        if max(image.size) <= MAX_PICTURE_SIDE and image.mode != "CMYK":
            image.load()
            upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
            if upright and not getattr(image, "is_animated", False):
                return image.get_format_mimetype()
    return None


def convert(path: Path) -> str | None:
    """Rewrite a picture so that it is fit, and give its new type. None if the file is no picture.

    It changes Pillow's global settings, so only the worker process calls it.
    """
    from pillow_heif import register_heif_opener

    register_heif_opener()
    Image.MAX_IMAGE_PIXELS = None  # Ours is checked below, once a JPEG has been scaled down.
    ImageFile.LOAD_TRUNCATED_IMAGES = True
    try:
        original = Image.open(path, formats=_TAKEN_BY_MODELS + _CONVERTED)
    except OSError:
        return None
    with original:
        scale = min(1, MAX_PICTURE_SIDE / max(original.size))
        original.draft(None, (int(original.width * scale) or 1, int(original.height * scale) or 1))
        if original.width * original.height > MAX_PICTURE_PIXELS:
            raise Unreadable(f"the picture has more than {MAX_PICTURE_PIXELS:,} pixels")
        image = _small_and_opaque(original)

    if original.format in ("PNG", "GIF", "BMP"):  # Screenshots keep their sharp letters.
        image.save(path, "PNG")
        if path.stat().st_size <= MAX_PICTURE_BYTES:
            return "image/png"
    for quality in _JPEG_QUALITIES:
        image.save(path, "JPEG", quality=quality)
        if path.stat().st_size <= MAX_PICTURE_BYTES:
            break
    return "image/jpeg"


def _small_and_opaque(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):
        image = image.point(lambda level: level / 256)
    if image.mode not in ("RGB", "RGBA"):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image.thumbnail((MAX_PICTURE_SIDE, MAX_PICTURE_SIDE))
    image = ImageOps.exif_transpose(image)
    on_white = Image.new("RGB", image.size, "white")
    on_white.paste(image, mask=image if image.mode == "RGBA" else None)
    return on_white
