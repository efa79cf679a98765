// The shell as a person meets it, on a terminal.

#include <csignal>
#include <memory>

#include "tests/client/shell/shell_test.h"
#include "tests/client/shell/terminal.h"

namespace baton {
namespace {

using std::filesystem::perms;

class Prompt : public Shell {
 protected:
  // In the C locale, in which libedit by itself loses letters.
  void Open(Strings words = {}) {
    const bool prompts = words.empty();
    terminal_.reset();
    terminal_ = std::make_unique<Terminal>(CommandLine(std::move(words)),
                                           Strings{"HOME=" + PathOf(""), "LC_ALL=C"});
    EXPECT_TRUE(terminal_->Shows(prompts ? "baton> " : ""));
  }

  // Types `keys`, and waits for each of `texts` in turn.
  testing::AssertionResult Gives(std::string_view keys, const Strings& texts) {
    terminal_->Type(keys);
    for (const std::string& text : texts) {
      if (auto shown = terminal_->Shows(text); !shown) return shown;
    }
    return testing::AssertionSuccess();
  }

  std::unique_ptr<Terminal> terminal_;
};

TEST_F(Prompt, ShowsTheStateOfTheTransaction) {
  Open();
  ASSERT_TRUE(Gives("begin\r", {"OK\n", "baton (txn)> "}));
  ASSERT_TRUE(Gives("ptu k v\r", {"did you mean `put`?", "baton (txn)> "}));
  ASSERT_TRUE(Gives("put k v if version 7\r", {"CONDITION_FAILED", "baton (failed)> "}));
  ASSERT_TRUE(Gives("rollback\r", {"OK\n", "baton> "}));
  ASSERT_TRUE(Gives("batch\r", {"baton (batch)> "}));
  ASSERT_TRUE(Gives("commit\r", {"baton> "}));
  ASSERT_TRUE(Gives("begin snapshot read only\r", {"baton (txn, snapshot, read only)> "}));
  ASSERT_TRUE(Gives("\x04", {"the open transaction was rolled back"}));
  EXPECT_EQ(terminal_->Wait(), 0);
  EXPECT_TRUE(terminal_->echoes());
}

TEST_F(Prompt, LinesCanBeEditedAndKeepTheirLetters) {
  Open();
  ASSERT_TRUE(Gives("k Zoë東x\x7f\x01put \r", {"OK (version", "baton> "}));
  EXPECT_EQ(ValueOf("k"), "Zoë東");
  ASSERT_TRUE(Gives("put latin caf\xe9\r", {"not UTF-8", "baton> "}));
  EXPECT_EQ(ValueOf("latin"), kAbsent);
}

TEST_F(Prompt, HistoryOutlivesTheShellAndIsPrivate) {
  Open();
  ASSERT_TRUE(Gives("add n 1\r", {"\n1\n", "baton> "}));
  ASSERT_TRUE(Gives("\x1b[A\r", {"\n2\n", "baton> "}));
  ASSERT_TRUE(Gives(" put password secret\r", {"OK", "baton> "}));
  terminal_->Type("exit\r");
  EXPECT_EQ(terminal_->Wait(), 0);
  EXPECT_EQ(ReadFile(".baton_history"), "add n 1\nexit\n");
  EXPECT_EQ(std::filesystem::status(PathOf(".baton_history")).permissions(),
            perms::owner_read | perms::owner_write);
  Open();
  ASSERT_TRUE(Gives("\x1b[A\x1b[A\r", {"\n3\n", "baton> "}));
}

TEST_F(Prompt, TabCompletesCommandsKeysAndKeywords) {
  Given({{"stock/apples", "7"}, {"stock/green pears", "8"}});
  Open();
  ASSERT_TRUE(Gives("ge\t", {"t "}));
  ASSERT_TRUE(Gives("s\t", {"tock/"}));
  ASSERT_TRUE(Gives("\t", {"\"stock/green pears\"  stock/apples\n", "baton> get stock/"}));
  ASSERT_TRUE(Gives("g\t", {"reen pears\""}));
  ASSERT_TRUE(Gives("\r", {"\n8\n", "baton> "}));
  ASSERT_TRUE(Gives("scan k\t", {"eys only"}));
  ASSERT_TRUE(Gives("\r", {"(2 keys at version"}));
}

TEST_F(Prompt, PastedTabsAndLinesStayAsTheyAre) {
  Given({{"key", "old"}});
  Open();
  terminal_->Type("put k\t'a\tb'\rput next 1\r\x04");
  EXPECT_EQ(terminal_->Wait(), 0);
  EXPECT_EQ(ValueOf("k") + ValueOf("key") + ValueOf("next"), "a\tbold1");
}

TEST_F(Prompt, ScansAreAlignedByWhatLettersTake) {
  Given({{"a", "1"}, {"longer", "2"}, {"東京", "3"}});
  Open();
  ASSERT_TRUE(Gives("scan\r", {"\na       1\nlonger  2\n東京    3\n(3 keys at version "}));
  OneShot many;
  for (int i = 0; i < 2000; ++i) many.operations.push_back(Operation::Put(Numbered("m", i), ""));
  ASSERT_OK(client_.Apply(std::move(many)));
  ASSERT_TRUE(Gives("scan prefix m\r", {"\n(2000 keys at version "}));
  ASSERT_TRUE(Gives("timing on\rping\r", {"OK\n(took "}));
}

TEST_F(Prompt, CtrlCDropsTheLineAndKeepsTheTransaction) {
  Open();
  ASSERT_TRUE(Gives("begin\r", {"baton (txn)> "}));
  ASSERT_TRUE(Gives("put dropped 1", {"dropped 1"}));
  for (int i = 0; i < 3; ++i) ASSERT_TRUE(Gives("\x03", {"baton (txn)> "}));
  ASSERT_TRUE(Gives("put kept 1\rcommit\r", {"OK (version"}));
  EXPECT_EQ(KeysOf(client_.Scan({})), Strings{"kept"});
}

TEST_F(Prompt, AWaitNamesTheHolderAndCtrlCEndsOnlyTheWait) {
  client::Transaction holder = Holding("held");
  const std::string note =
      "(waiting for the lock on \"held\", held by transaction " +
      std::to_string(Must(client_.admin().Transactions()).transactions.at(0).id);
  Open();
  for (const char* const waiting :
       {"put held v\r", "begin lock held\r", "begin\rget held for update\r",
        "begin\rput held v\rcommit\r", "batch\rget held\rcommit\r"}) {
    ASSERT_TRUE(Gives(waiting, {note})) << waiting;
    ASSERT_TRUE(Gives("\x03", {"ABORTED", "> "}));
    ASSERT_TRUE(Gives("rollback\rping\r", {"ping\nOK\n", "baton> "}));
  }
  ASSERT_TRUE(Gives("put held v\r", {note}));
  ASSERT_OK(holder.Rollback());
  ASSERT_TRUE(terminal_->Shows("OK (version"));
}

TEST_F(Prompt, CtrlCEndsAWatch) {
  Open();
  ASSERT_TRUE(Gives("watch k\r", {"(watching after version"}));
  Given({{"k", "two words"}});
  ASSERT_TRUE(terminal_->Shows("put k \"two words\" (version "));
  ASSERT_TRUE(Gives("\x03", {"to resume", "baton> "}));
}

TEST_F(Prompt, TheLineIsDrawnAgainAfterAStop) {
  Open();
  ASSERT_TRUE(Gives("put k", {"put k"}));
  // The signal may come before the shell is back to waiting for a key, so it is repeated.
  ASSERT_TRUE(Eventually([this] {
    terminal_->process().Signal(SIGCONT);
    return terminal_->HasShown("baton> put k");
  }));
  ASSERT_TRUE(Gives(" v\r", {"OK (version"}));
  EXPECT_EQ(ValueOf("k"), "v");
}

TEST_F(Prompt, BeingTerminatedLeavesTheTerminalAsItWas) {
  Open();
  EXPECT_FALSE(terminal_->echoes());
  terminal_->process().Signal(SIGTERM);
  EXPECT_EQ(terminal_->Wait(), -SIGTERM);
  EXPECT_TRUE(terminal_->echoes());
}

TEST_F(Prompt, ProgressShowsOnlyOnATerminal) {
  Strings importing = {"import", WriteFile("in.csv", "key,value\na,1\n")};
  EXPECT_EQ(Baton(importing).err, "");
  Open(importing);
  ASSERT_TRUE(Gives("", {"checking [", "importing [", "OK (1 row written"}));

  Given({{"large", std::string(1'000'000, 'v')}});
  for (const auto& [verb, bar] : {std::pair("export", "exporting ["), {"backup", "backing up"}}) {
    EXPECT_EQ(Baton({verb, PathOf("out")}).err, "");
    Open({verb, PathOf("out")});
    ASSERT_TRUE(Gives("", {bar, "OK (2 keys"}));
  }
  Open({"backup", "-"});
  ASSERT_TRUE(terminal_->Shows("a backup is not text"));
}

}  // namespace
}  // namespace baton
