#pragma once

// Making and passing on failures. Apart from status.h so that public headers need no fmt.

#include <fmt/core.h>

#include <utility>

#include "baton/status.h"

namespace baton {

// Cold, so that a check which passes pays nothing for the message that it might have made.
template <typename... Args>
[[gnu::cold, gnu::noinline]] Status Error(Code code, fmt::format_string<Args...> format,
                                          Args&&... args) {
  return {code, fmt::format(format, std::forward<Args>(args)...)};
}

}  // namespace baton

// Each evaluates a Status or a Result, and leaves the function or coroutine if it is a failure.
#define BATON_TRY(...) BATON_LEAVE_ON_FAILURE(return, __VA_ARGS__)
#define BATON_CO_TRY(...) BATON_LEAVE_ON_FAILURE(co_return, __VA_ARGS__)

#define BATON_LEAVE_ON_FAILURE(leave, ...)                        \
  do {                                                            \
    ::baton::Status baton_tried = ::baton::StatusOf(__VA_ARGS__); \
    if (!baton_tried.ok()) [[unlikely]]                           \
      leave baton_tried;                                          \
  } while (false)
