#pragma once

#include <functional>
#include <string>

#include "tests/interleaving/actor.h"
#include "tests/interleaving/scripts.h"
#include "tests/support/assertions.h"
#include "tests/support/test_database.h"

namespace baton {

// A database, some actors and three keys. Whatever a test expects of single steps, all that the
// actors saw must also pass the history checker.
class Stage : public testing::Test {
 protected:
  explicit Stage(DatabaseOptions options = TestDatabase::DefaultOptions());

  void TearDown() override { EndScene(); }

  // Lets all actors finish, checks their history, and moves on to keys that nobody has used.
  void EndScene();

  // Leaves `writer_` with an open transaction that writes y, and that must be ordered in the past:
  // it has read x, which has changed since. Anyone who reads y from now on comes after that change,
  // so must see the writer's y or keep it from committing. Most rules exist for this case.
  void BackdateWriter();

  // Plays one scene for each way to merge that many of the writer's steps with that many of the
  // reader's. A step ends at the next stage of a commit or a read, or where the actor is blocked.
  // `prepare` starts both actors, and `judge` is given how they ended.
  void InEveryOrder(int writer_steps, int reader_steps, const std::function<void()>& prepare,
                    const std::function<void(Status writer, Status reader)>& judge);

  Script Sweep();

  // Holds y and nothing else of the three, wherever in it a key is added.
  KeyRange AroundY() const { return KeyRange::Prefix(y_); }

  TestDatabase db_;
  Actor writer_{"writer", db_.database()};
  Actor reader_{"reader", db_.database()};
  Actor other_{"other", db_.database()};
  Actor pruner_{"pruner", db_.database()};
  std::string x_ = "x";
  std::string y_ = "y";
  std::string z_ = "z";

 private:
  int scenes_ = 0;
};

}  // namespace baton
