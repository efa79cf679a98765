// Plays the interleavings of isolation.txt.

#include <algorithm>
#include <atomic>
#include <deque>
#include <fstream>
#include <map>

#include "client/shell/parser.h"
#include "client/shell/words.h"
#include "tests/system/system_test.h"

namespace baton {
namespace {

using shell::Command;
using shell::Verb;
using State = std::map<std::string, std::string>;

struct Case {
  std::string title;
  State given;
  std::vector<std::pair<std::string, Command>> steps;  // Each with its actor's name.
  std::size_t commits = 0;
};

std::vector<Case> ReadCases() {
  std::vector<Case> cases;
  std::ifstream file(BATON_TESTS_DIR "/system/isolation.txt");
  for (std::string line; std::getline(file, line);) {
    const Strings words = *shell::SplitWords(line);
    if (words.empty()) continue;
    const auto rest = std::span(words).subspan(1);
    if (words[0] == "==") {
      cases.push_back({.title = line.substr(3)});
    } else if (words[0] == "given") {
      for (const std::string& pair : rest) {
        cases.back().given[pair.substr(0, pair.find('='))] = pair.substr(pair.find('=') + 1);
      }
    } else if (words[0] == "commits") {
      cases.back().commits = std::stoul(words[1]);
    } else {
      cases.back().steps.emplace_back(words[0], *shell::Parse(rest));
    }
  }
  return cases;
}

State AsState(const std::vector<Item>& items) {
  State state;
  for (const Item& item : items) state[item.key] = item.value;
  return state;
}

// One transaction. It has a client of its own, whose label finds it in the server's listing.
class Actor {
 public:
  Actor(const std::string& address, const std::string& name, TransactionOptions options)
      : client_({.address = address, .connections = 1, .label = name}),
        transaction_(client_.Begin(std::move(options))) {}

  bool answered() const { return answers_ == steps_.size(); }
  bool committed() const { return committed_; }
  Status failure() const { return transaction_.failure(); }

  void Send(const Command& command) {
    State& seen = steps_.emplace_back(Step{command}).seen;
    switch (command.verb) {
      case Verb::kBegin:
        return transaction_.StartAsync([this](const auto& /*begun*/) { ++answers_; });
      case Verb::kGet:
        return transaction_.GetAsync(
            command.operation.key,
            [this, &seen, key = command.operation.key](const auto& read) {
              if (read.ok() && *read) seen[key] = (*read)->value;
              ++answers_;
            },
            command.locking);
      case Verb::kScan:
        return transaction_.ScanAsync(command.scan, [this, &seen](const auto& items) {
          if (items.ok()) seen = AsState(*items);
          ++answers_;
        });
      case Verb::kCommit:
        return transaction_.CommitAsync([this](const auto& commit) {
          committed_ = commit.ok();
          ++answers_;
        });
      default:
        return transaction_.WriteAsync(command.operation,
                                       [this](const Status& /*status*/) { ++answers_; });
    }
  }

  // Runs the steps alone on `state`. False if a read would have seen something else.
  bool Replay(State& state) const {
    for (const auto& [command, seen] : steps_) {
      const Operation& op = command.operation;
      if (command.verb == Verb::kPut) state[op.key] = op.value;
      if (command.verb == Verb::kDelete) state.erase(op.key);
      if (command.verb == Verb::kAdd) {
        std::string& counter = state.try_emplace(op.key, "0").first->second;
        counter = std::to_string(std::stoll(counter) + op.delta);
      }
      if (command.verb == Verb::kGet || command.verb == Verb::kScan) {
        const KeyRange range =
            command.verb == Verb::kGet ? KeyRange::Only(op.key) : command.scan.range;
        State expected = state;
        std::erase_if(expected, [&](const auto& entry) { return !range.Contains(entry.first); });
        if (seen != expected) return false;
      }
    }
    return true;
  }

 private:
  struct Step {
    Command command;
    State seen;
  };

  std::deque<Step> steps_;
  std::atomic<std::size_t> answers_ = 0;
  bool committed_ = false;
  client::Client client_;
  client::Transaction transaction_;
};

bool SomeOrderExplains(std::vector<const Actor*> actors, const State& before, const State& after) {
  std::ranges::sort(actors);
  do {
    State state = before;
    const auto fits = [&state](const Actor* actor) { return actor->Replay(state); };
    if (std::ranges::all_of(actors, fits) && state == after) return true;
  } while (std::ranges::next_permutation(actors).found);
  return false;
}

class Interleaving : public SystemTest, public testing::WithParamInterface<Case> {
 protected:
  bool IsWaitingForLock(const std::string& name) {
    return std::ranges::any_of(
        Must(client_.admin().Transactions()).transactions,
        [&](const auto& open) { return open.client == name && open.state == "waiting"; });
  }

  bool NobodyIsRunning() {
    return std::ranges::all_of(actors_, [this](const auto& named) {
      return named.second.answered() || IsWaitingForLock(named.first);
    });
  }

  std::map<std::string, Actor> actors_;
};

TEST_P(Interleaving, CommitsTheStatedNumberInSomeSerialOrder) {
  const Case& story = GetParam();
  Given({story.given.begin(), story.given.end()});
  for (const auto& [name, command] : story.steps) {
    actors_.try_emplace(name, server_.address(), name, command.begin).first->second.Send(command);
    ASSERT_TRUE(Eventually([this] { return NobodyIsRunning(); }));
  }

  std::vector<const Actor*> committed;
  for (const auto& [name, actor] : actors_) {
    ASSERT_TRUE(actor.answered()) << name << " still waits";
    if (actor.committed()) {
      committed.push_back(&actor);
    } else {
      EXPECT_TRUE(IsRetryable(actor.failure().code())) << name << actor.failure().ToString();
    }
  }
  EXPECT_EQ(committed.size(), story.commits);
  EXPECT_TRUE(SomeOrderExplains(committed, story.given, AsState(Must(client_.Scan({})))));
}

std::string NameOf(const testing::TestParamInfo<Case>& info) {
  std::string name = info.param.title;
  std::ranges::replace(name, ' ', '_');
  return name;
}

INSTANTIATE_TEST_SUITE_P(Isolation, Interleaving, testing::ValuesIn(ReadCases()), NameOf);

}  // namespace
}  // namespace baton
