#include "tests/system/system_test.h"

#include <fmt/core.h>

#include <thread>
#include <utility>

namespace baton {

SystemTest::SystemTest(Strings flags)
    : server_(std::move(flags)), client_({.address = server_.address(), .connections = 1}) {}

void SystemTest::StartServer() {
  server_.Start();
  ASSERT_TRUE(Eventually([this] { return client_.Ping().ok(); }));
}

void SystemTest::Given(const std::vector<std::pair<std::string, std::string>>& entries) {
  client::Transaction transaction = client_.Begin();
  for (const auto& [key, value] : entries) transaction.Put(key, value);
  ASSERT_OK(transaction.Commit());
}

std::string SystemTest::ValueOf(const std::string& key) { return Shown(client_.Get(key)); }

std::uint64_t SystemTest::Figure(const std::string& name) {
  const std::optional<std::uint64_t> figure = Must(client_.admin().GetStatus()).Find(name);
  EXPECT_TRUE(figure) << "the server has no figure " << name;
  return figure.value_or(0);
}

void SystemTest::AwaitLockWaiters(std::uint64_t count) {
  ASSERT_TRUE(Eventually([&] { return Figure("lock_waiters") == count; }));
}

client::Transaction SystemTest::Holding(const std::string& key) {
  client::Transaction holder = client_.Begin({.lock_keys = {key}});
  EXPECT_OK(holder.Start());
  return holder;
}

std::string Shown(const Result<std::optional<Entry>>& read) {
  if (!read.ok()) return read.status().ToString();
  return *read ? (*read)->value : kAbsent;
}

Strings KeysOf(const Result<std::vector<Item>>& items) {
  if (!items.ok()) return {items.status().ToString()};
  Strings keys;
  for (const Item& item : *items) keys.push_back(item.key);
  return keys;
}

std::string Numbered(std::string_view prefix, std::uint64_t number) {
  return fmt::format("{}{:020}", prefix, number);
}

void InParallel(int threads, const std::function<void(int)>& work) {
  std::vector<std::jthread> running;
  running.reserve(threads);
  for (int i = 0; i < threads; ++i) running.emplace_back(work, i);
}

}  // namespace baton
