#pragma once

// The entries of a history file, which is one RocksDB table. docs/storage.md has the byte layout.
//
// The file has every change twice: in commit order for watches, and by key for reads. Its sections
// sort in the order in which a checkpoint can produce them.

#include <cstdint>
#include <string>
#include <string_view>

#include "base/coding.h"
#include "baton/types.h"

namespace baton::history_format {

inline constexpr char kCommits = 'c';
inline constexpr char kKeys = 'k';
inline constexpr std::string_view kSummary = "m";
inline constexpr char kTimes = 't';

inline void PutOrdered(std::string& out, std::uint64_t number) {
  PutFixed(out, __builtin_bswap64(number));
}

// A batch of commits is filed under its last, and a time under itself.
inline std::string NumberedEntry(char section, std::uint64_t number) {
  std::string entry(1, section);
  PutOrdered(entry, number);
  return entry;
}

// Sorts before the entries of `key`, and after those of every lesser key. A zero byte is followed
// by a one, so that two zeros can end the key.
inline void SetKeyBound(std::string& entry, std::string_view key) {
  entry.assign(1, kKeys);
  for (std::size_t zero = 0; (zero = key.find('\0')) != std::string_view::npos;) {
    entry.append(key.substr(0, zero + 1)).push_back('\1');
    key.remove_prefix(zero + 1);
  }
  entry.append(key);
}

// A chunk of a key's changes is filed under its oldest, inverted. So seeking to a position finds
// the chunk with the version that was current there.
inline void SetChunkEntry(std::string& entry, std::string_view key, Position oldest) {
  SetKeyBound(entry, key);
  entry.append(2, '\0');
  PutOrdered(entry, ~oldest);
}

// Returns false if it is no such entry.
inline bool TakeKeyOfChunk(std::string_view entry, std::string& key) {
  constexpr std::size_t kEndBytes = 2 + sizeof(Position);
  if (entry.size() <= 1 + kEndBytes) return false;
  key.clear();
  for (std::size_t i = 1; i < entry.size() - kEndBytes; i += entry[i] == '\0' ? 2 : 1) {
    key.push_back(entry[i]);
  }
  return true;
}

}  // namespace baton::history_format
