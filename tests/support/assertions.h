#pragma once

#include <gtest/gtest.h>

#include <ostream>
#include <string_view>
#include <utility>

#include "baton/status.h"

namespace baton {

inline void PrintTo(Code code, std::ostream* out) { *out << CodeName(code); }

// Whether a Status or Result has this code, and a message that contains `text`.
template <typename Outcome>
testing::AssertionResult HasCode(const Outcome& outcome, Code code, std::string_view text = "") {
  const Status& status = StatusOf(outcome);
  if (status.code() == code && status.message().find(text) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << "expected " << CodeName(code) << " " << text << ", got " << status.ToString();
}

// The value of a Result that must have one. Stops the test program otherwise.
template <typename T>
T Must(Result<T> result) {
  EXPECT_TRUE(HasCode(result, Code::kOk));
  return *std::move(result);
}

}  // namespace baton

#define ASSERT_OK(...) ASSERT_TRUE(::baton::HasCode((__VA_ARGS__), ::baton::Code::kOk))
#define EXPECT_OK(...) EXPECT_TRUE(::baton::HasCode((__VA_ARGS__), ::baton::Code::kOk))
// EXPECT_ERROR(outcome, code[, text that the message contains])
#define EXPECT_ERROR(...) EXPECT_TRUE(::baton::HasCode(__VA_ARGS__))
