"""Follows an XTCE's containers, for all packets at once, and notes where each parameter lies.

Each packet has a position in bits. After a part whose size is not understood it is NaN, until an
entry states its own location.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from stethos.trace.coverage import Loss
from stethos.trace.records import grouped
from stethos.trace.trace import Samples
from stethos.trace.xtce import encodings
from stethos.trace.xtce.definition import MAX_DEPTH, Definition
from stethos.trace.xtce.elements import Element, Unsupported, chosen, required, whole
from stethos.trace.xtce.frames import Frames
from stethos.trace.xtce.values import ORDER_BITS, UNKNOWN, Place, Values

MAX_FIELDS = 100_000
_MOST = 2**31
_SPAN_BASE = 1 << 20  # more than the bits of a packet


class Layout(Values):
    """The places of all parameters in these packets, and what could not be placed."""

    def __init__(self, definition: Definition, frames: Frames) -> None:
        super().__init__(definition, frames)
        self.warnings: list[str] = []
        self._bits = 8.0 * frames.sizes
        self._positions = np.zeros_like(self._bits)
        self._origins = np.zeros_like(self._bits)  # where the present container starts
        self._reach = np.zeros_like(self._bits)  # the furthest position so far
        self._causes = np.full(len(self._bits), "", object)  # of unknown positions
        self._is_short = ~self.is_kept
        self._is_unmatched = ~self.is_kept
        self._fields = 0
        self._depth = 0
        self._time_tags: list[Element] = []  # of the entries that hold the present field
        for scope, error in definition.foreign.items():
            if scope.tag == "SpaceSystem":  # it may define anything
                self._leave_unchecked(str(error), self.is_kept)
        self._whole(definition.first_container, np.arange(len(self._bits)))
        self._is_finished = True
        self._series.clear()
        is_longer = (np.maximum(self._reach, self._positions) + 7 < self._bits) & ~self._is_short
        is_unknown = self._is_unmatched & (is_longer | ~self.is_kept)
        self.frames.leave_out(
            "a packet of APID {} does not fit the XTCE: it ends early", self._is_short
        )
        self.frames.leave_out("the XTCE has no container for a packet of APID {}", is_unknown)
        self.warnings += [
            f"packets of APID {apid} are longer than the XTCE says; their last bytes are not read"
            for apid in np.unique(frames.apids[is_longer & ~is_unknown & self.is_kept])
        ]

    def _lose(self, packets: Samples, cause: Unsupported) -> None:
        self._positions[packets] = np.nan
        self._causes[packets] = str(cause)

    def _jump(self, packets: Samples, positions: Samples) -> None:
        self._reach[packets] = np.maximum(self._reach[packets], self._positions[packets])
        self._positions[packets] = positions

    def _integers(self, holder: Element, packets: Samples, least: int = -_MOST) -> Samples:
        """Each packet's value of a size, count or location. One that has none is lost."""
        try:
            values = self.integers(holder, packets << ORDER_BITS | self._fields)
            cause = Unsupported(holder, "has no possible value here")
        except Unsupported as error:
            values, cause = np.full(len(packets), np.nan), error
        is_whole = (least <= values) & (values < _MOST) & (values == np.trunc(values))
        self._lose(packets[~is_whole], cause)
        return np.where(is_whole, values, np.nan)

    def _where(self, test: Element | None, packets: Samples) -> Samples:
        """The packets in which a condition may hold. Those in which it is unknown are lost."""
        if test is None:
            return packets
        try:
            self.definition.vet(test)
            truth = self.holds(test, packets << ORDER_BITS | self._fields)
            cause = Unsupported(test, "has no value here")
        except Unsupported as error:
            truth, cause = np.full(len(packets), UNKNOWN), error
        self._lose(packets[truth == UNKNOWN], cause)
        return packets[truth > 0]

    def _enter(self, element: Element) -> None:
        self._depth += 1
        self._fields += 1
        if self._depth > MAX_DEPTH:
            raise self.definition.too_deep(element)
        if self._fields > MAX_FIELDS:
            raise self.definition.error(element, f"it expands past {MAX_FIELDS:,} fields")

    def _whole(self, container: Element, packets: Samples) -> None:
        """A container that starts here, with the entries that it inherits."""
        outer, starts = self._origins[packets], self._positions[packets]
        self._origins[packets] = starts
        for base in self.definition.bases_of(container):
            self._entries(base, packets)
        self._container(container, packets)
        if (size := container.find("BinaryEncoding/SizeInBits")) is not None:
            self._jump(packets, starts + self._integers(size, packets, 0))
        self._origins[packets] = outer

    def _container(self, container: Element, packets: Samples) -> None:
        """Its entries, and then those of each container that extends it in these packets."""
        self._enter(container)
        self._entries(container, packets)
        starts = self._positions[packets]
        ends = starts.copy()
        is_extended = np.zeros(len(packets), np.bool_)
        for heir in self.definition.heirs[container]:
            matched = self._where(heir.find("BaseContainer/RestrictionCriteria"), packets)
            if len(matched):
                self._container(heir, matched)
                at = np.searchsorted(packets, matched)
                is_extended[at] = True
                ends[at] = np.maximum(ends[at], self._positions[matched])
                self._positions[matched] = starts[at]
        self._positions[packets] = ends
        if self.definition.heirs[container]:
            unmatched = packets[~is_extended & (self._origins[packets] == 0)]
            self._is_unmatched[unmatched] = True
            self.is_kept[unmatched] &= container.get("abstract", "").lower() not in ("true", "1")
        self._depth -= 1

    def _entries(self, container: Element, packets: Samples) -> None:
        for check in container.iterfind("BinaryEncoding/ErrorDetectCorrect"):
            self._leave_unchecked(str(Unsupported(check, "is not checked")), packets)
        if error := self.definition.foreign.get(container):  # it may hold any parameter
            self.frames.leave_out(f"{error}, in APID {{}}", packets)
            self._lose(packets, error)
        for entry in container.iterfind("EntryList/*"):
            if not len(entry) and entry not in self.definition.foreign:
                self._content(entry, packets)
                continue
            included, outer_tags = packets, self._time_tags
            self._time_tags = [*outer_tags, *entry.iterfind("TimeAssociation")]
            try:
                self.definition.vet(entry)
                included = self._where(entry.find("IncludeCondition"), packets)
                self._elaborate(entry, included)
            except Unsupported as error:
                self._lose(included, error)
                self._content(entry, included)
            self._time_tags = outer_tags

    def _elaborate(self, entry: Element, packets: Samples) -> None:
        """An entry that may have a location and repeats."""
        for location in entry.iterfind("LocationInContainerInBits"):
            offsets = self._integers(location, packets)
            anchor = location.get("referenceLocation", "previousEntry")
            anchors = {"previousEntry": self._positions, "containerStart": self._origins}
            if anchor == "containerEnd" and not self._origins[packets].any():
                # The location is then that of the entry's end.
                self._jump(packets, self._bits[packets] - offsets - self._fixed_size(entry))
            else:
                self._jump(packets, chosen(location, anchor, anchors)[packets] + offsets)
        repeat = entry.find("RepeatEntry")
        counts = 1 if repeat is None else self._integers(required(repeat, "Count"), packets, 0)
        for index, repeating in self._rounds(packets, counts):
            for offset in entry.iterfind("RepeatEntry/Offset") if index else ():
                self._positions[repeating] += self._integers(offset, repeating)
            self._content(entry, repeating)

    def _fixed_size(self, entry: Element) -> int:
        kind = self.definition.type_of(self.definition.referred(entry)[0])
        if kind.size is None or entry.find("RepeatEntry") is not None:
            raise Unsupported(entry, "is placed by its end, and is not one number")
        return int(kind.size)

    def _rounds(self, packets: Samples, counts: Samples | int) -> Iterator[tuple[int, Samples]]:
        """The packets of each round. One that is lost has one, which makes its values unknown."""
        counts = np.nan_to_num(np.broadcast_to(counts, len(packets)), nan=1)
        for index in range(int(counts.max(initial=0))):
            goes_on = counts > index
            if index:
                goes_on &= self._positions[packets] <= self._bits[packets]
            packets, counts = packets[goes_on], counts[goes_on]
            if not len(packets):
                return
            yield index, packets

    def _content(self, entry: Element, packets: Samples) -> None:
        resolve = self.definition.resolve
        try:
            if entry.tag == "ContainerRefEntry":
                self._whole(resolve("container", entry, "containerRef"), packets)
            elif entry.tag in ("ParameterRefEntry", "ArrayParameterRefEntry"):
                self._parameter = parameter = resolve("parameter", entry, "parameterRef")
                dimensions = entry.findall("DimensionList/Dimension") if len(entry) else []
                self._field(self.definition.names[parameter], parameter, packets, dimensions)
            else:
                raise Unsupported(entry)
        except Unsupported as error:  # it may hold any parameter
            self.frames.leave_out(f"{error}, in APID {{}}", packets)
            self._lose(packets, error)

    def _field(
        self, name: str, holder: Element, packets: Samples, dimensions: Sequence[Element] = ()
    ) -> None:
        """A parameter, a member or an array's item. `holder` names its type."""
        self._enter(holder)
        try:
            kind = self.definition.type_of(holder)
            # What else a single value's type holds does not change its size.
            self.definition.vet(*kind.ancestry if kind.encoding is None else [kind.encoding])
            if kind.tag == "ArrayParameterType":
                dimensions = dimensions or kind.findall("DimensionList/Dimension")
                self._items(name, kind.element, packets, dimensions)
            elif kind.tag == "AggregateParameterType":
                for member in kind.findall("MemberList/Member"):
                    self._field(f"{name}.{member.get('name')}", member, packets)
            else:
                self.types[name] = kind
                self._place(name, packets, kind.size or self._sizes(kind, packets))
        except Unsupported as error:
            self._lose(packets, error)
            self._place(name, packets, 0)
        self._depth -= 1

    def _items(
        self, name: str, array: Element, packets: Samples, dimensions: Sequence[Element]
    ) -> None:
        if not dimensions:
            raise Unsupported(array, "has no dimensions")
        first = whole(required(dimensions[0], "StartingIndex/FixedValue"))
        lasts = self._integers(required(dimensions[0], "EndingIndex"), packets, first - 1)
        for index, holding in self._rounds(packets, lasts - first + 1):
            if dimensions[1:]:
                self._items(f"{name}[{first + index}]", array, holding, dimensions[1:])
            else:
                self._field(f"{name}[{first + index}]", array, holding)

    def _sizes(self, kind: Element, packets: Samples) -> Samples:
        """Those of text or binary data."""
        if kind.encoding is None:
            raise Unsupported(kind, "has no encoding")
        size = next(kind.encoding.iterchildren("SizeInBits", "Variable"), kind.encoding)
        # The schema demands a size even of a string that marks its own end. Yamcs writes this.
        is_unsized = size.find("DynamicValue/*[@parameterRef='_yamcs_ignore']") is not None
        if is_unsized or required(size, "*").tag in ("TerminationChar", "LeadingSize"):
            sizes = self._marked_sizes(kind, packets)
        else:
            sizes = self._integers(size, packets, 0)
        is_too_long = sizes > whole(size, "maxSizeInBits", _MOST - 1)
        self._lose(packets[is_too_long], Unsupported(size, "is over its greatest size here"))
        return sizes

    def _marked_sizes(self, kind: Element, packets: Samples) -> Samples:
        """Those of strings that mark their own ends."""
        if (self._positions[packets] % 8).any():
            raise Unsupported(kind.encoding, "does not start at a known byte")
        starts = self.frames.starts[packets] + self._positions[packets].astype(int) // 8
        ends = self.frames.starts[packets] + self.frames.sizes[packets]
        rests = (self.frames.data[a:b].tobytes() for a, b in zip(starts, ends, strict=True))
        return np.array([8 * encodings.text_end(kind.encoding, rest)[1] for rest in rests])

    def _place(self, name: str, packets: Samples, sizes: Samples | int) -> None:
        self.parameters[name] = self._parameter
        self.time_tags[name].update(self._time_tags, self._parameter.iter("TimeAssociation"))
        # Most fields are in all packets, and a slice is quicker than a list of them.
        at = slice(None) if len(packets) == len(self._bits) else packets
        spans = self._positions[at] * _SPAN_BASE + sizes
        self._positions[at] += sizes
        fits = (self._positions[at] <= self._bits[at]) & (spans >= 0) & (sizes >= 0)
        if not fits.all():
            is_lost = np.isnan(spans)
            self._is_short[packets[~fits & ~is_lost]] = True
            if is_lost.any():
                self.flaws[name] = self._causes[packets[is_lost][0]]
                self.places[name].append(Place(packets[is_lost], self._fields))
            packets, spans = packets[fits], spans[fits]
        for span, alike in grouped(spans):
            place = Place(packets[alike], self._fields, *divmod(span, _SPAN_BASE))
            self.places[name].append(place)
            self._check(self.types[name].encoding, place)

    def _check(self, encoding: Element, place: Place) -> None:
        for check in encoding.iterfind("ErrorDetectCorrect/*") if len(encoding) else ():
            try:
                self.definition.vet(check.getparent())
                damaged = place.packets[~encodings.passes_check(check, self.bits(place))]
                self.is_kept[damaged] = False
                self.frames.leave_out(f"a packet of APID {{}} fails its {check.tag}", damaged)
            except Unsupported as error:
                self._leave_unchecked(f"{error}, so it is not checked", place.packets)

    def _leave_unchecked(self, reason: str, packets: Samples) -> None:
        """Such packets are judged, but they may be damaged, so they give no all-clear."""
        if len(packets):
            self.frames.losses.append(Loss(reason, "", None))
