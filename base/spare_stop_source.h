#pragma once

#include <cstddef>
#include <stop_token>
#include <utility>
#include <vector>

namespace baton {

// A std::stop_source for owners that are many, short-lived and seldom stopped. Making one
// allocates, so each thread keeps those that end unused for the next owners.
//
// Threads:  RequestStop from any. The rest from one at a time.
// Lifetime: outlives all use of its tokens, which another owner may stop afterwards.
class SpareStopSource {
 public:
  SpareStopSource() {
    if (spares.empty()) spares.emplace_back();
    source_ = std::move(spares.back());
    spares.pop_back();
  }
  ~SpareStopSource() {
    if (!source_.stop_requested() && spares.size() < kSparesMax) {
      spares.push_back(std::move(source_));
    }
  }
  SpareStopSource(const SpareStopSource&) = delete;
  SpareStopSource& operator=(const SpareStopSource&) = delete;

  std::stop_token token() const { return source_.get_token(); }
  void RequestStop() { source_.request_stop(); }
  // Takes back a request to stop, for the tokens that are given from now on.
  void Renew() { source_ = {}; }

 private:
  static constexpr std::size_t kSparesMax = 256;
  static inline thread_local std::vector<std::stop_source> spares;

  std::stop_source source_{std::nostopstate};
};

}  // namespace baton
