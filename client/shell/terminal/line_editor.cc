#include "client/shell/terminal/line_editor.h"

#include <histedit.h>
#include <poll.h>
#include <pthread.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cwchar>
#include <iostream>
#include <optional>
#include <utility>

#include "client/shell/terminal/history.h"
#include "client/shell/terminal/screen.h"
#include "client/shell/transfer/descriptor.h"

namespace baton::shell {
namespace {

// Shared with the signal handler.
std::atomic<pthread_t> reading_thread;
std::atomic<bool> resumed;
std::atomic<bool> resized;

void NoteSignal(int signal) {
  (signal == SIGCONT ? resumed : resized) = true;
  // Any thread may get the signal, and the one that waits for a key has to wake.
  if (pthread_equal(pthread_self(), reading_thread) == 0) pthread_kill(reading_thread, SIGURG);
}

int BytesTypedAhead() {
  int bytes = 0;
  return ioctl(STDIN_FILENO, FIONREAD, &bytes) == 0 ? bytes : 0;
}

std::string InColumns(const Completion& completion) {
  std::size_t widest = 0;
  for (const std::string& choice : completion.choices) widest = std::max(widest, ColumnsOf(choice));
  const std::size_t per_row = std::max<std::size_t>(1, ScreenColumns() / (widest + 2));
  std::vector<TableRow> rows;
  for (const std::string& choice : completion.choices) {
    if (rows.empty() || rows.back().size() == per_row) rows.emplace_back();
    rows.back().push_back(choice);
  }
  return Table(rows);
}

}  // namespace

class LineEditor::Impl {
 public:
  explicit Impl(Completer completer) : completer_(std::move(completer)) {
    if (isatty(STDERR_FILENO) == 0 || !UsesUtf8()) return;
    history_.reset(history_init());
    editor_.reset(el_init("baton", stdin, stderr, stderr));
    if (!history_ || !editor_) throw std::bad_alloc();

    HistEvent event{};
    history(history_.get(), &event, H_SETSIZE, static_cast<int>(HistoryFile::kLinesMax));
    history(history_.get(), &event, H_SETUNIQUE, 1);
    for (const std::string& line : file_.Load()) {
      history(history_.get(), &event, H_ENTER, line.c_str());
    }

    EditLine* const editor = editor_.get();
    el_set(editor, EL_CLIENTDATA, this);
    el_set(editor, EL_EDITOR, "emacs");
    el_set(editor, EL_SIGNAL, 1);  // Restores the terminal at Ctrl-Z, and passes signals on.
    reading_thread = pthread_self();
    std::signal(SIGURG, [](int /*signal*/) {});
    for (const int signal : {SIGCONT, SIGWINCH}) std::signal(signal, NoteSignal);
    el_set(editor, EL_HIST, history, history_.get());
    el_set(editor, EL_PROMPT, OnPrompt);
    el_wset(editor, EL_GETCFN, OnCharacterWanted);
    // The narrow form would leak its copies of the names.
    el_wset(editor, EL_ADDFN, L"complete", L"Complete a word", OnTab);
    el_set(editor, EL_BIND, "^I", "complete", nullptr);
    el_set(editor, EL_BIND, "^R", "em-inc-search-prev", nullptr);
    el_set(editor, EL_BIND, "^W", "ed-delete-prev-word", nullptr);
    el_set(editor, EL_BIND, "\\e[3~", "ed-delete-next-char", nullptr);
    el_set(editor, EL_BIND, "\\e[1;5C", "em-next-word", nullptr);
    el_set(editor, EL_BIND, "\\e[1;5D", "ed-prev-word", nullptr);
    el_source(editor, nullptr);
  }

  Typed Read(std::string prompt, std::stop_token stop) {
    prompt_ = std::move(prompt);
    stop_ = std::move(stop);
    garbled_ = false;
    typed_ahead_.reset();
    std::optional<std::string> line = editor_ ? Edit() : ReadPlainly();
    if (stop_.stop_requested()) return {Typed::Kind::kStopped};
    if (!line) return {Typed::Kind::kEnd};
    if (garbled_) return {Typed::Kind::kNotUtf8};
    while (line->ends_with('\n') || line->ends_with('\r')) line->pop_back();
    // As in other shells, a leading space keeps a secret out of the history.
    if (editor_ && !line->empty() && !line->starts_with(' ')) {
      HistEvent event{};
      if (history(history_.get(), &event, H_ENTER, line->c_str()) > 0) file_.Append(*line);
    }
    return {Typed::Kind::kLine, *std::move(line)};
  }

 private:
  static Impl& Of(EditLine* editor) {
    void* self = nullptr;
    el_get(editor, EL_CLIENTDATA, &self);
    return *static_cast<Impl*>(self);
  }

  // What libedit calls.
  static char* OnPrompt(EditLine* editor) { return Of(editor).prompt_.data(); }
  static int OnCharacterWanted(EditLine* editor, wchar_t* out) {
    return Of(editor).ReadCharacter(*out);
  }
  static unsigned char OnTab(EditLine* editor, int /*key*/) { return Of(editor).CompleteWord(); }

  std::optional<std::string> Edit() {
    // Raw before the prompt shows, or the terminal would itself act on a key that answers it.
    el_set(editor_.get(), EL_PREP_TERM, 1);
    resumed = false;
    int count = 0;
    const char* const line = el_gets(editor_.get(), &count);
    if (line == nullptr || count <= 0) return std::nullopt;
    return line;
  }

  std::optional<std::string> ReadPlainly() {
    std::cerr << prompt_;
    std::string line;
    while (!line.ends_with('\n')) {
      const std::optional<char> byte = ReadByte();
      if (!byte) return std::nullopt;
      line += *byte;
    }
    return line;
  }

  // One at a time, since what follows the line may be for `import -`.
  std::optional<char> ReadByte() {
    char byte = 0;
    while (input_.Await(POLLIN, stop_, [this] { Redraw(); })) {
      const ssize_t bytes = read(input_.get(), &byte, 1);
      if (bytes == 1) return byte;
      if (bytes == 0 || (errno != EINTR && errno != EAGAIN)) break;
    }
    return std::nullopt;
  }

  void Redraw() {
    if (resized.exchange(false)) el_resize(editor_.get());
    if (!resumed.exchange(false)) return;
    for (const int raw : {0, 1}) el_set(editor_.get(), EL_PREP_TERM, raw);
    el_set(editor_.get(), EL_REFRESH);
  }

  // Stands in for libedit's own, which cannot be stopped and drops what it cannot decode.
  int ReadCharacter(wchar_t& character) {
    if (!typed_ahead_) typed_ahead_ = BytesTypedAhead();
    std::mbstate_t state{};
    while (std::optional<char> byte = ReadByte()) {
      // Linux turns a Ctrl-D typed while a command ran into a zero byte.
      if ((*typed_ahead_)-- > 0 && *byte == '\0') *byte = '\x04';
      // NOLINTNEXTLINE(concurrency-mt-unsafe): it has a state of its own.
      const std::size_t used = std::mbrtowc(&character, &*byte, 1, &state);
      if (used <= 1) return 1;
      if (used == static_cast<std::size_t>(-1)) {
        garbled_ = true;
        character = *byte == '\n' || *byte == '\r' ? L'\n' : L'?';
        return 1;
      }
    }
    return 0;
  }

  unsigned char CompleteWord() {
    EditLine* const editor = editor_.get();
    const LineInfo* const info = el_line(editor);
    const std::string line(info->buffer, info->cursor);
    // A tab with more behind it was pasted, and completing it could change a key or a value.
    if (BytesTypedAhead() > 0 && line.find_first_of(" \t") != std::string::npos) {
      el_insertstr(editor, "\t");
      return CC_REFRESH;
    }
    const Completion completion = completer_(line);
    if (completion.line != line) {
      const LineInfoW* const wide = el_wline(editor);
      el_deletestr(editor, static_cast<int>(wide->cursor - wide->buffer));
      el_insertstr(editor, completion.line.c_str());
      return CC_REFRESH;
    }
    if (completion.choices.empty()) return CC_REFRESH_BEEP;
    std::cerr << '\n' + InColumns(completion);
    return CC_REDISPLAY;
  }

  const Completer completer_;
  const Descriptor input_{dup(STDIN_FILENO)};
  const HistoryFile file_;
  // Both are null if reading plainly.
  std::unique_ptr<History, decltype(&history_end)> history_{nullptr, history_end};
  std::unique_ptr<EditLine, decltype(&el_end)> editor_{nullptr, el_end};

  // Of the line being read.
  std::string prompt_;
  std::stop_token stop_;
  bool garbled_ = false;
  std::optional<int> typed_ahead_;  // Bytes left of those that came before the prompt.
};

LineEditor::LineEditor(Completer completer) : impl_(std::make_unique<Impl>(std::move(completer))) {}

LineEditor::~LineEditor() = default;

LineEditor::Typed LineEditor::Read(std::string prompt, std::stop_token stop) {
  return impl_->Read(std::move(prompt), std::move(stop));
}

}  // namespace baton::shell
