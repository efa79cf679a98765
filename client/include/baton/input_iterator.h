#pragma once

#include <cstddef>
#include <iterator>
#include <optional>

#include "baton/status.h"

namespace baton::client {

// Goes once through what `Source::Pull` gives. Its elements are Results, so that a loop cannot take
// a failure for the end: a failure is the last element. They may be moved from.
template <typename Source, typename T>
class InputIterator {
 public:
  using value_type = Result<T>;
  using difference_type = std::ptrdiff_t;

  explicit InputIterator(Source& source) : source_(&source), element_(source.Pull()) {}

  Result<T>& operator*() const { return *element_; }
  InputIterator& operator++() {
    element_ = element_->ok() ? source_->Pull() : std::nullopt;
    return *this;
  }
  void operator++(int) { ++*this; }
  bool operator==(std::default_sentinel_t /*end*/) const { return !element_; }

 private:
  Source* source_;
  mutable std::optional<Result<T>> element_;
};

}  // namespace baton::client
