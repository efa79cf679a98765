#include "tests/support/seed.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <random>

namespace baton {
namespace {

const char* Variable(const char* name) {
  return std::getenv(name);  // NOLINT(concurrency-mt-unsafe): no test changes the environment.
}

bool LongMode() { return Variable("BATON_TEST_LONG") != nullptr; }

}  // namespace

std::uint64_t TestSeed() {
  std::uint64_t seed = LongMode() ? std::random_device()() : 1;
  if (const char* given = Variable("BATON_TEST_SEED")) seed = std::strtoull(given, nullptr, 10);

  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  fmt::print("replay: {}BATON_TEST_SEED={} {} --gtest_filter={}.{}\n",
             LongMode() ? "BATON_TEST_LONG=1 " : "", seed, program_invocation_name,
             test.test_suite_name(), test.name());
  std::fflush(stdout);
  return seed;
}

int TestRounds(int quick) { return LongMode() ? 50 * quick : quick; }

}  // namespace baton
