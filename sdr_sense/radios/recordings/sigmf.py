"""SigMF: a pair of files, or an archive of them."""

import logging
import re
import tarfile
import zipfile
from collections.abc import Callable
from dataclasses import replace
from glob import escape
from pathlib import Path, PurePosixPath

from sdr_sense.errors import InputError
from sdr_sense.radios.base import RadioOptions
from sdr_sense.radios.recordings.facts import Claim, Facts, settle
from sdr_sense.radios.recordings.iq import ENDLESS, IqRecording, Segment
from sdr_sense.radios.recordings.names import read_name
from sdr_sense.radios.recordings.sigmf_meta import (
    DATA,
    MAX_META_BYTES,
    META,
    RECORDER,
    CaptureSegment,
    Meta,
    from_datatype,
    parse_meta,
)
from sdr_sense.radios.recordings.stores import UNPACKING_ERRORS, File, Member, Store
from sdr_sense.units import parse_zone

log = logging.getLogger(__name__)

MAX_CENTERS = 10_000
_LONGEST_S = 3e9  # a century: a later time stamp is an error
_ARCHIVE_NAME = re.compile(r"\.sigmf(\.(gz|xz|bz2|zip))?$", re.IGNORECASE)
_SAMPLE_SUFFIXES = re.compile(r"\.(iq|bin|raw|dat|data|cfile|c?[suf]\d+|complex.*)", re.IGNORECASE)


def recognises(store: Store, head: bytes) -> bool:
    if _is_archive(store, head) or store.name.lower().endswith(META):
        return True
    # A WAV file describes itself, whatever lies beside it.
    return store.path is not None and head[8:12] != b"WAVE" and _describes(store.path.with_suffix(META), store.path)


def open_recording(store: Store, options: RadioOptions) -> IqRecording:
    if not isinstance(store, File) or store.path is None:
        raise InputError("SigMF cannot be read from a pipe; give the name of its file")
    path = store.path
    if _is_archive(store, store.read(0, 512)):
        meta, data = _unpack(store)
    elif path.suffix.lower() == META:
        meta = _read_meta(path)
        store.close()
        data = File.open(_dataset(path, meta))
    else:
        meta, data, path = _read_meta(path.with_suffix(META)), store, path.with_suffix(META)
    try:
        facts = _facts(data.name, meta, options)
        segments = _segments(meta, facts, data, options.center_hz)
        return IqRecording(data, facts, segments, options, [path], meta.overall.bands)
    except BaseException:
        data.close()
        raise


def _is_archive(store: Store, head: bytes) -> bool:
    return bool(_ARCHIVE_NAME.search(store.name)) or head[257:262] == b"ustar"


def _read_meta(path: Path) -> Meta:
    with path.open("rb") as file:
        return parse_meta(path.name, file.read(min(path.stat().st_size, MAX_META_BYTES + 1)))


def _describes(meta_path: Path, path: Path) -> bool:
    """Whether metadata of the same stem is about this file, and not about another beside it."""
    if path.suffix == DATA or not meta_path.is_file():
        return meta_path.is_file()
    overall = _read_meta(meta_path).overall
    if overall.dataset:
        # Our annotations of a file are about it, but only repeat what an earlier run was told.
        return overall.dataset == path.name and overall.recorder != RECORDER
    return not (overall.metadata_only or path.with_suffix(DATA).exists()) and _may_be_samples(path)


def _may_be_samples(path: Path) -> bool:
    return bool(_SAMPLE_SUFFIXES.fullmatch(path.suffix))


def _dataset(path: Path, meta: Meta) -> Path:
    name = meta.overall.dataset
    if meta.overall.metadata_only:
        raise InputError(f"{path.name} is metadata only, with no samples; give the recording that it describes")
    if name and (not name.isprintable() or re.search(r"[/\\]", name)):
        raise InputError(f"{path.name}: core:dataset must be the bare name of a file in the same folder")
    wanted = path.parent / name if name else path.with_suffix(DATA)
    if wanted.is_file():
        return wanted
    # Some recorders leave NAME.iq beside the metadata without saying so.
    beside = [p for p in path.parent.glob(f"{escape(path.stem)}.*") if p.stem == path.stem and _may_be_samples(p)]
    if name or len(beside) != 1:
        raise InputError(f"the samples of {path.name} are missing; put {wanted.name} in the same folder")
    return beside[0]


def _unpack(archive: File) -> tuple[Meta, Store]:
    """The one recording in an archive, read in place."""
    try:
        sizes, open_member = _members(archive)
        # macOS adds a hidden twin of each file.
        metas = [name for name in sizes if name.endswith(META) and not PurePosixPath(name).name.startswith("._")]
        if len(metas) != 1:
            raise InputError(f"{archive.name} holds {len(metas)} SigMF recordings; unpack it, and name the one to read")
        meta = parse_meta(archive.name, open_member(metas[0]).read(min(sizes[metas[0]], MAX_META_BYTES + 1)))
        folder, slash, _ = metas[0].rpartition("/")
        name = metas[0].removesuffix(META) + DATA
        if name not in sizes:
            name = f"{folder}{slash}{meta.overall.dataset}"
        if name not in sizes:
            raise InputError(f"{archive.name} holds metadata but no samples; give an archive with a {DATA} file")
        return meta, Member(open_member(name), sizes[name], archive)
    except InputError:
        raise
    # The last two stand for a zip file's password, unknown method or nonsense offsets.
    except (*UNPACKING_ERRORS, RuntimeError, ValueError):
        raise InputError(f"{archive.name} is not a whole, readable SigMF archive; copy or download it again") from None


def _members(archive: File) -> tuple[dict[str, int], Callable]:
    """The size of each file in the archive, and what opens one."""
    is_zip = archive.read(0, 4) == b"PK\x03\x04"
    archive.stream.seek(0)
    if is_zip:
        zipped = zipfile.ZipFile(archive.stream)
        return {member.filename: member.file_size for member in zipped.infolist()}, zipped.open
    tar = tarfile.open(fileobj=archive.stream)  # noqa: SIM115
    files = {member.name: member for member in tar if member.isfile()}
    return {name: member.size for name, member in files.items()}, lambda name: tar.extractfile(files[name])


def _facts(name: str, meta: Meta, options: RadioOptions) -> Facts:
    overall = meta.overall
    if overall.num_channels > 1:
        raise InputError(f"{name} interleaves {overall.num_channels} channels; save the one to read on its own")
    meta.captures.sort(key=lambda capture: capture.sample_start)
    centers_hz = {capture.frequency for capture in meta.captures}
    if len(centers_hz - {None}) > MAX_CENTERS:
        raise InputError(f"{name} has over {MAX_CENTERS:,} centre frequencies; split the recording")
    if len(centers_hz) > 1:
        if None in centers_hz and options.center_hz is None:
            raise InputError(f"some captures of {name} do not say their centre frequency; give it with --center HZ")
        if None not in centers_hz and options.center_hz is not None:
            raise InputError(f"{name} is a scan of {len(centers_hz)} frequencies; leave out --center")
        log.info("%s is a scan of %d centre frequencies.", name, len(centers_hz))
    sample_type = from_datatype(name, overall.datatype) if overall.datatype and not options.format else None
    claim = Claim("its metadata", sample_type, sample_rate_hz=overall.sample_rate)
    if meta.captures:
        claim = replace(claim, center_hz=meta.captures[0].frequency, start=meta.captures[0].time)
    return settle(name, options, claim, read_name(name, parse_zone(options.timezone)))._replace(bits=overall.bits)


def _segments(meta: Meta, facts: Facts, data: Store, given_hz: float | None) -> list[Segment]:
    captures, size = meta.captures or [CaptureSegment()], facts.sample_bytes
    is_scan = len({capture.frequency for capture in captures}) > 1
    end = (data.size or 0) - meta.overall.trailing_bytes
    # In a part of a split recording, some writers count from the start of the whole, and some from that of the part.
    base = meta.overall.offset if captures[0].sample_start >= meta.overall.offset else 0
    segments: list[Segment] = []
    headers, t_s, before = 0, 0.0, captures[0]
    for capture, following in zip(captures, [*captures[1:], None], strict=True):
        headers += capture.header_bytes
        offset = headers + (capture.sample_start - base) * size
        if offset > end:
            log.warning("%s ends before its metadata says; what is there is read.", data.name)
            break
        samples = min((end - offset) // size, following.sample_start - capture.sample_start if following else ENDLESS)
        t_s += (capture.sample_start - before.sample_start) / facts.sample_rate_hz
        gap_s = _gap_s(before, capture, t_s, facts) if segments else 0.0
        t_s, before = t_s + gap_s, capture
        if t_s > _LONGEST_S:
            raise InputError(f"the captures of {data.name} lie over a century apart; correct its metadata")
        center_hz = facts.center_hz
        if is_scan:
            center_hz = capture.frequency if capture.frequency is not None else given_hz or 0.0
        if segments and not (gap_s or capture.header_bytes) and segments[-1].center_hz == center_hz:
            segments[-1] = segments[-1]._replace(samples=segments[-1].samples + samples)
        else:
            segments.append(Segment(offset, samples, center_hz, t_s))
    return segments


def _gap_s(before: CaptureSegment, capture: CaptureSegment, unbroken_s: float, facts: Facts) -> float:
    """The time lost before `capture`, which would otherwise start at `unbroken_s`. The clock never goes back."""
    lost = capture.lost_samples - before.lost_samples
    # A count of samples is more exact than a time stamp, but it may stand still while the radio retunes.
    counted = capture.global_index is not None and capture.frequency == before.frequency
    if counted or capture.time is None or facts.epoch_s is None:
        return max(lost, 0) / facts.sample_rate_hz
    gap_s = capture.time.timestamp() - facts.epoch_s - unbroken_s
    return gap_s if gap_s > 2e-6 else 0.0  # time stamps are rounded to microseconds
