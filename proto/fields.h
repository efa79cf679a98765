#pragma once

// Protobuf's wire format, one field at a time: field_reader.h reads it, and field_writer.h writes
// it.
//
// Requests and responses are coded directly to and from the types of base/. Going through the
// generated classes cost a small request five allocations, and as many instructions as the engine
// spent on it. Those classes still supply the field numbers, and tests/proto checks that both
// codings agree.
//
// protozero is not used, because it takes 1.5 times the instructions to write a response (755
// against 491 for a get). Its reader takes 5% fewer, but disagrees with protobuf: it refuses
// unknown groups, and reads a length of 2^32 + 1 as 1.

#include <cstdint>

namespace baton::wire {

// A tag combines a field's number with its wire type: a varint, or bytes after their length.
// Decoders compare whole tags, so that a known number with another wire type counts as an unknown
// field, as it does in protobuf.
constexpr std::uint32_t NumberTag(int field) { return field << 3; }
constexpr std::uint32_t BytesTag(int field) { return field << 3 | 2; }

}  // namespace baton::wire
