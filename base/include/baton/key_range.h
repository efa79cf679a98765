#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace baton {

// The smallest key that is greater than `key`.
inline std::string KeyAfter(std::string_view key) { return std::string(key) + '\0'; }

// The keys from `start` up to but excluding `end`, in byte order. No key is empty, so an empty
// bound is free to mean an open one.
struct KeyRange {
  std::string start;
  std::string end;

  static KeyRange Only(std::string_view key) { return {std::string(key), KeyAfter(key)}; }

  static KeyRange Prefix(std::string_view prefix) {
    // Trailing 0xff bytes cannot be incremented. If there is nothing else, the end is open.
    std::string end(prefix.substr(0, prefix.find_last_not_of('\xff') + 1));
    if (!end.empty()) end.back() = static_cast<char>(static_cast<unsigned char>(end.back()) + 1);
    return {std::string(prefix), end};
  }

  bool EndsAfter(std::string_view key) const { return end.empty() || key < end; }
  bool Contains(std::string_view key) const { return start <= key && EndsAfter(key); }
  bool empty() const { return !EndsAfter(start); }
  // Whether it is Only(start).
  bool is_one_key() const {
    return !start.empty() && end.size() == start.size() + 1 && end.back() == '\0' &&
           end.starts_with(start);
  }

  KeyRange Intersect(const KeyRange& other) const {
    return {std::max(start, other.start), !end.empty() && other.EndsAfter(end) ? end : other.end};
  }

  // Narrows the range to what a scan has yet to visit once it has passed `key`.
  void ResumeAfter(std::string_view key, bool reverse) {
    if (reverse) {
      end = key;
    } else {
      start = KeyAfter(key);
    }
  }

  // Makes `key` the first that a scan visits, whether that narrows the range or widens it.
  void RestartAt(std::string_view key, bool reverse) {
    if (reverse) {
      end = KeyAfter(key);
    } else {
      start = key;
    }
  }

  bool operator==(const KeyRange&) const = default;
};

}  // namespace baton
