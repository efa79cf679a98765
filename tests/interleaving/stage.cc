#include "tests/interleaving/stage.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "tests/checker/checker.h"

namespace baton {

using namespace scripts;

Stage::Stage(DatabaseOptions options) : db_(std::move(options)) {}

void Stage::EndScene() {
  history::History all;
  const Script leave = [&all](history::Recorder& client) {
    if (client.in_transaction()) client.RollBack();
    std::ranges::move(client.TakeHistory(), std::back_inserter(all));
    return Status();
  };
  const auto actors = {&writer_, &reader_, &other_, &pruner_};
  for (Actor* const actor : actors) actor->Release();
  for (Actor* const actor : actors) {
    (void)actor->Finish();
    EXPECT_OK(actor->Do(leave));
  }
  EXPECT_EQ(history::DescribeAnomalies(all), "");

  ++scenes_;
  for (std::string* const key : {&x_, &y_, &z_}) *key = fmt::format("{}/{}", scenes_, key->back());
}

void Stage::BackdateWriter() {
  EXPECT_OK(writer_.Do(InTurn({Begin(), Get(x_), Put(y_, "new")})));
  EXPECT_OK(other_.Do(Put(x_, "changed")));
}

void Stage::InEveryOrder(int writer_steps, int reader_steps, const std::function<void()>& prepare,
                         const std::function<void(Status, Status)>& judge) {
  std::string order = std::string(reader_steps, 'r') + std::string(writer_steps, 'w');
  do {
    SCOPED_TRACE("order of steps: " + order);
    prepare();
    for (const char turn : order) {
      Actor& actor = turn == 'w' ? writer_ : reader_;
      actor.RunToAny({"commit: intents set", "log: reserved", "commit: reserved",
                      "commit: validated", "commit: installed", "read: about to stamp", kSuspended,
                      kWaitingForIntent, kWaitingForEarlier});
    }
    reader_.Release();
    const Status writer = writer_.Finish();
    judge(writer, reader_.Finish());
    EndScene();
  } while (!HasFailure() && std::next_permutation(order.begin(), order.end()));
}

Script Stage::Sweep() {
  return [this](history::Recorder&) {
    db_.maintenance().Sweep();
    return Status();
  };
}

}  // namespace baton
