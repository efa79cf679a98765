// Reading and writing the files of `import` and `export`, with no server.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "client/shell/formats/row_writer.h"
#include "tests/client/shell/read_rows.h"

namespace baton::shell {
namespace {

using namespace std::string_literals;
using Cases = std::vector<std::pair<std::string, std::string>>;

constexpr UnixMillis kIn2031 = 1'925'089'445'000;  // 2031-01-02T03:04:05Z.

// The rows as "[key=value]", or the failure's message. Reads of any size must give the same.
std::string Read(const std::string& file, const ReadOptions& options = {}) {
  const Reading reading = ReadRows(file, options, file.size() + 1);
  EXPECT_EQ(ReadRows(file, options, 1).Summary(), reading.Summary());
  if (!reading.failure.ok()) return reading.failure.message();
  std::string text;
  for (const Row& row : reading.rows) {
    text += fmt::format("[{}={}", row.put.key, row.put.value);
    if (row.put.expires_at != 0) text += fmt::format(" at {}", row.put.expires_at - kIn2031);
    if (row.put.ttl.count() != 0) text += fmt::format(" for {}", row.put.ttl.count());
    text += ']';
  }
  return text;
}

std::vector<std::string> NotesOn(const std::string& file) { return ReadRows(file, {}, 7).notes; }

std::string Utf16(std::u16string_view text) {
  return {reinterpret_cast<const char*>(text.data()), 2 * text.size()};
}

TEST(ImportFormats, CsvIsReadAsPeopleSaveIt) {
  for (const std::string& file : {
           "key,value\na,1\nb,Zoë\n"s,
           "\xef\xbb\xbfkey,value\r\na,1\r\nb,Zoë"s,
           "key,value\ra,1\rb,Zoë\r"s,
           "sep=;\nKey;VALUE;\na;1;\n;;\n\n  \nb;Zoë;\n;;\n"s,
           "key\tvalue\na\t1\n\t\nb\tZoë\n"s,
           "Stock, by \"key\n\"Exported by\",ada\n\nvalue|key\n1|a\nZoë|b\n"s,
           "\"key\",\"value\"\n\"a\",\"1\"\n\"\",\"\"\n\"b\",\"Zoë\"\n"s,
           "key, value\na, 1\nb , \"Zoë\" \n"s,
           ",key ,value ,Expires At\n0,a,1\n1,b,Zoë, \n"s,
           "key,value,expires_at\na,1,\n\xef\xbb\xbfkey,value,expires_at\nb,Zoë,\n"s,
           "key,value_base64\na,MQ==\nb,Wm/Dqw\n"s,
           Utf16(u"\ufeffkey\tvalue\r\na\t1\r\nb\tZoë\r\n"),
       }) {
    EXPECT_EQ(Read(file), "[a=1][b=Zoë]") << file;
  }
}

TEST(ImportFormats, CsvKeepsWhatIsData) {
  EXPECT_EQ(Read("key,value\na,\"x,\"\"y\"\"\r\n\r\nz\"\nb,\nc,5\" disk;\nd, 007 \n\" \",'1\n"),
            "[a=x,\"y\"\r\n\r\nz][b=][c=5\" disk;][d= 007 ][ ='1]");
  EXPECT_EQ(Read("key;value\na;1,50\n"), "[a=1,50]");
  EXPECT_EQ(Read("key,value,escaped\n'a,'1,no\n''b,'=1,yes\n"), "['a='1]['b==1]");
}

TEST(ImportFormats, OptionsSayWhatAFileDoesNot) {
  EXPECT_EQ(Read("key,value\nb,Zo\xeb\x80", {.encoding = "windows-1252"}), "[b=Zoë€]");
  EXPECT_EQ(Read("key,value\n a ,\" 1\"\n", {.trim = true}), "[a= 1]");
  const ReadOptions columns{.key_column = "sku", .value_column = "In stock"};
  EXPECT_EQ(Read("value,SKU,in_stock\n9,a,1\n", columns), "[a=1]");
  EXPECT_EQ(Read(R"({"key":9,"sku":"a","inStock":1})", columns), "[a=1]");
  EXPECT_EQ(Read("key,value\na,1\nb,\x81\n", {.encoding = "windows-1252"}),
            "line 3: it is not valid windows-1252");
  EXPECT_TRUE(Read("key", {.encoding = "klingon"}).starts_with("the encoding \"klingon\""));
  EXPECT_EQ(Read("", {.format = Format::kCsv}), "the file is empty");
  EXPECT_EQ(Read(""), "");
}

TEST(ImportFormats, EveryFormatMarksALeasedKey) {
  for (const Format format :
       {Format::kJsonLines, Format::kCsv, Format::kTsv, Format::kSpreadsheet, Format::kRawCsv}) {
    std::string file = FileHeader(format);
    AppendRow(format, {.key = "k", .value = "v", .metadata = {.lease = 7301}}, file);
    EXPECT_EQ(ReadRows(file, {}, 7).rows.at(0).put.lease, 7301) << file;
  }
  EXPECT_EQ(Read("key,value,expires_at\nk,v,lease 0\n"),
            "line 2: \"lease 0\" does not name a lease by its id");
  // Somebody's own column of that name is still none of ours.
  EXPECT_EQ(ReadRows("key,value,lease\nk,v,12\n", {}, 7).rows.at(0).put.lease, 0);
}

TEST(ImportFormats, ADelayEndsAtATime) {
  std::string file;
  AppendRow(Format::kJsonLines, {.key = "k", .metadata = {.delayed_until = kIn2031}}, file);
  EXPECT_EQ(ReadRows(file, {}, 7).rows.at(0).delayed_until, kIn2031);
  const std::string start = "key,value,Delayed until\nk,v,";
  EXPECT_EQ(ReadRows(start + "2031-01-02T03:04:05Z\n", {}, 7).rows.at(0).delayed_until, kIn2031);
  EXPECT_TRUE(Read(start + "soon\n").starts_with("line 2: \"soon\" is not a time"));
}

TEST(ImportFormats, WhatIsLeftOutIsNoted) {
  EXPECT_EQ(NotesOn("Stock\n\nMay\nkey,value,colour\na,1 ,red\nb, 2,\n"),
            (std::vector<std::string>{
                "skipped line 1 and 1 more, above the header", "ignored the column \"colour\"",
                "kept spaces around a key or value on line 5 and 1 more; `trim` drops them"}));
  EXPECT_EQ(NotesOn(R"({"key":"a","value":"1","version":"7","expires":1})"),
            std::vector<std::string>{R"(ignored the fields "version", "expires")"});
}

TEST(ImportFormats, JsonValuesThatAreNotStringsStayAsWritten) {
  EXPECT_EQ(Read("\xef\xbb\xbf\r\n"
                 R"({"value": 1.10 , "key": 7, "expires_at": null})"
                 "\r\n \n"
                 R"({"key":"b","value":{"x": [1, "}"]} })"
                 "\n"
                 R"({"x":{"value":0},"value":[ {} ] ,"key":"c"})"
                 "\n"
                 R"({"key_base64":"ZA==","Value":"\u00e9\n"})"),
            "[7=1.10][b={\"x\": [1, \"}\"]}][c=[ {} ]][d=é\n]");
}

TEST(ImportFormats, LifetimesAreTheSameInstantHoweverSpelled) {
  for (const std::string time :
       {"2031-01-02T03:04:05Z", "2031-01-02 03:04:05.000+00:00", "2031-01-02T08:34:05+05:30",
        "2031-01-01 22:04:05 -0500", "2031-01-02 04:04:05+01", "2031-01-02 03:04:05 UTC"}) {
    EXPECT_EQ(Read("key,value,expires_at\na,1," + time), "[a=1 at 0]") << time;
  }
  EXPECT_EQ(Read("key,value,expires_at_ms,ttl,ttl_ms\na,,1925089445007\nb,,,2s\nc,,,,3\nd,,0\n"),
            "[a= at 7][b= for 2000][c= for 3][d=]");
}

TEST(ImportFormats, WhatIsBrokenOrAmbiguousIsNamedWithItsLine) {
  for (const auto& [file, message] : Cases{
           {"\na,1\nb,2\n", "line 2: \"a,1\" is not a header"},
           {"key,value,Key\n", "line 1: the header has two columns for key"},
           {"key,value\na,\"1\n\"\nb,1,50\n", "line 4: the row has 3 fields and the header 2"},
           {"key,value,\nb,1,50\n", "line 2: the row has 3 fields"},
           {"key,value\na,1\nb;2\n", "line 3: the row has 1 of the header's 2 fields"},
           {"key,colour,value,note\na,1,cheap\n", "line 2: the row has 3 of the header's 4 fields"},
           {R"({"key":"a","value":"", })", "line 1: it has a comma with nothing after it"},
           {"key,value\n,1\n", "line 2: the key is empty"},
           {"key,value\na,\"1\nb,2\n", "line 2: a quote is never closed"},
           {"key,value\na,\"5\" disk\"\n", R"(line 2: "disk\"" follows a closing quote)"},
           {"key,value\na,1\nkey,value\n", "line 3: it repeats the header"},
           {"key,value\na,Zo\xeb\n", "line 2: it is not UTF-8"},
           {"key,value,value_base64\na,1,MQ==\n", "line 2: the row has both value and"},
           {"key,value_base64\na,not base64\n", "line 2: value_base64 is"},
           {"key,value,expires_at\na,1,01/02/2031\n", "line 2: \"01/02/2031\" is not a time"},
           {"key,value,expires_at\na,1,2031-02-30T00:00Z\n",
            "line 2: \"2031-02-30T00:00Z\" is not"},
           {"key,value,expires_at\na,1,2031-01-02 03:04\n", "line 2: the time"},
           {"key,value,expires_at_ms\na,1,1925089445\n", "line 2: expires_at_ms is 1925089445, wh"},
           {"key,value,ttl\na,1,60\n", "line 2: \"60\" is not a duration"},
           {"key,value,ttl_ms\na,1,0\n", "line 2: ttl_ms is 0"},
           {"{\"key\":\"a\",\"value\":\"\"}\n{\"key\":\"b\",\"val", "line 2: it does not end"},
           {R"({"key":"a","value":null})", "line 1: the row has no value"},
           {R"({"key":"a","key":"b","value":""})", "line 1: key is given twice"},
           {R"({"key":["a"],"value":""})", "line 1: key must be a string"},
           {R"({"key":"a","value":"\ud800"})", "line 1: a string has a bad escape"},
           {R"({"key":"a","value":""}{"key":"b","value":""})", "line 1: it is not valid JSON"},
           {"[\n{\"key\":\"a\",\"value\":\"\"}\n]", "line 1: it starts an array"},
           {Utf16(u"key,value\n"), "line 1: it has zero bytes"},
           {Utf16(u"\r\nkey,value\n"), "line 2: it has zero bytes"},
           {Utf16(u"\ufeffkey,value\na,1") + 'x', "line 2: it is not valid UTF-16LE"},
       }) {
    const std::string failure = Read(file);
    EXPECT_TRUE(failure.starts_with(message)) << failure << "\nexpected " << message;
  }
}

TEST(ImportFormats, AByteOrderMarkChoosesTheEncoding) {
  const std::u16string text16 = u"\ufeffkey,value\r\na,Zoë🎼\r\n";
  const std::u32string text32 = U"\ufeffkey,value\r\na,Zoë🎼\r\n";
  const std::string little32(reinterpret_cast<const char*>(text32.data()), 4 * text32.size());
  const auto swapped = [](std::string bytes, std::ptrdiff_t width) {
    for (auto at = bytes.begin(); at != bytes.end(); at += width) std::reverse(at, at + width);
    return bytes;
  };
  for (const std::string& file : {"\ufeffkey,value\r\na,Zoë🎼\r\n"s, Utf16(text16),
                                  swapped(Utf16(text16), 2), little32, swapped(little32, 4)}) {
    EXPECT_EQ(Read(file), "[a=Zoë🎼]") << Quote(file);
    EXPECT_EQ(Read(file, {.encoding = "windows-1252"}), "[a=Zoë🎼]") << Quote(file);
  }
  EXPECT_EQ(Read(Utf16(text16.substr(1)), {.encoding = "utf-16le"}), "[a=Zoë🎼]");
  // This title begins as a file in UTF-7 would.
  EXPECT_TRUE(Read("+/v8-title\nkey,value\na,1+AGE-2\n").starts_with("[a=1+AGE-2]"));
  EXPECT_EQ(Read("key,value\na,\x8c\x63\\\n", {.encoding = "cp949"}), "[a=똠\\]");
}

TEST(ImportFormats, AWorkbookOrCompressedFileIsRefusedWithAdvice) {
  for (const std::string& start : {
           "PK\x03\x04\x14\0\x06\0"s,                // xlsx, ods or zip
           "PK\x03\x04\n\0\0\0\0\0\xa3\x5d"s,        // zip without compression
           "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0"s,  // xls
           "\x1f\x8b\x08\x08"s,                      // gzip
           "\x28\xb5\x2f\xfd\x24"s,                  // zstd
           "stock.csv\0\0\0"s,                       // tar
       }) {
    const Reading reading = ReadRows(start + "\nkey,value\na,1\n", {}, SIZE_MAX);
    EXPECT_TRUE(reading.rows.empty()) << Quote(start);
    EXPECT_TRUE(reading.failure.message().ends_with(
        "if it is a workbook, save it as CSV, and if it is compressed, unpack it"))
        << Quote(start) << reading.failure.message();
  }
}

TEST(ImportFormats, AnEndlessLineOrQuoteIsRefusedInBoundedMemory) {
  const std::string line(LineReader::kLineBytesMax / 2 + 1, 'v');
  EXPECT_EQ(ReadRows(line + line, {}, SIZE_MAX).failure.message(),
            "line 1: it exceeds the limit of 48MiB");
  EXPECT_EQ(ReadRows("key,value\na,\"" + line + '\n' + line, {}, SIZE_MAX).failure.message(),
            "line 2: a quote is not closed within 48MiB");
}

TEST(ImportFormats, JsonNumbersOfAnySizeStayAsWritten) {
  for (const std::string value : {"123456789012345678901234567890", "-9223372036854775809", "1e999",
                                  R"({"a\"1234":[18446744073709551616,"\\",1.5E+400]})"}) {
    EXPECT_EQ(Read(R"({"key":"k\u00e91234","value":)" + value + '}'), "[ké1234=" + value + ']');
  }
  EXPECT_EQ(Read(R"({"id":99999999999999999999,"key":99999999999999999999,"value":"1234"})"),
            "[99999999999999999999=1234]");
  for (const std::string value : {"000123456789012345678901234567890", "1234.", "1e", "12x"}) {
    EXPECT_TRUE(Read(R"({"key":"k","value":)" + value + '}').starts_with("line 1: a number is"));
  }
}

TEST(ImportFormats, Base64MayBeInLines) {
  for (const char* file :
       {"key,value_base64\na,\"b25l\ndHdv\"\n", "key,value_base64\r\na,\"b25l\r\ndHdv\r\n\"\r\n",
        "key\tvalue_base64\na\tb25l\\ndHdv\n", R"({"key":"a","value_base64":"b25l\ndHdv\n"})"}) {
    EXPECT_EQ(Read(file), "[a=onetwo]") << file;
  }
}

TEST(ImportFormats, PostgresTextIsNeverGuessedAt) {
  struct Case {
    std::string cell, as_postgres, as_csv;
  };
  for (const Case& one : {
           Case{R"(one\ntwo\t\\n)", "[a=one\ntwo\t\\n]", R"([a=one\ntwo\t\\n])"},
           Case{R"(\\N)", R"([a=\N])", R"([a=\\N])"},
           Case{R"(\N)", "line 2: the row has no value", R"([a=\N])"},
           Case{R"("ada")", R"([a="ada"])", "[a=ada]"},
       }) {
    const std::string file = "key\tvalue\na\t" + one.cell + '\n';
    EXPECT_TRUE(Read(file).starts_with("line 2: ")) << Read(file);
    EXPECT_NE(Read(file).find("`as postgres`"), std::string::npos) << Read(file);
    EXPECT_EQ(Read(file, {.dialect = Dialect::kPostgres}), one.as_postgres);
    EXPECT_EQ(Read(file, {.dialect = Dialect::kCsv}), one.as_csv);
  }
  const ReadOptions postgres{.dialect = Dialect::kPostgres};
  EXPECT_EQ(Read("key\tvalue\texpires_at\na\t1\t\\N\n", postgres), "[a=1]");
  EXPECT_TRUE(Read("key\tvalue\na\t987", postgres).starts_with("line 2: the file ends"));
  EXPECT_TRUE(Read("key\tvalue\na\tC:\\data\n", postgres).ends_with("starts no escape"));
  EXPECT_TRUE(Read("key,value\na,\\N\n").starts_with(R"(line 2: "\\N" may be)"));
  // PostgreSQL wrote none of these.
  EXPECT_EQ(Read("key\tvalue\na\tC:\\data\\new\nb\t\"1,5\"\n"), "[a=C:\\data\\new][b=1,5]");
  EXPECT_EQ(Read("\"key\"\t\"value\"\n\"a\"\t\"C:\\new\"\n"), "[a=C:\\new]");
  EXPECT_EQ(Read("key,value\na,C:\\new\n"), "[a=C:\\new]");
}

constexpr std::array kExportFormats = {Format::kJsonLines, Format::kCsv, Format::kTsv,
                                       Format::kSpreadsheet, Format::kRawCsv};

TEST(ImportFormats, AnExportCutInARowNeverGivesAnotherValue) {
  for (const Format format : kExportFormats) {
    for (const Item& item : {Item{"bal/b", "987654"}, Item{"k", "=1+1"}, Item{"k", "a\"b\nc"},
                             Item{"k", "\xff binary"}, Item{"\xff", "", 0, {kIn2031}}}) {
      std::string file = FileHeader(format);
      AppendRow(format, {"first", "C:\\new"}, file);
      const std::size_t row_start = file.size();
      const std::string line = format == Format::kJsonLines ? "line 2: " : "line 3: ";
      AppendRow(format, item, file);
      const std::string whole = Read(file);
      ASSERT_TRUE(whole.starts_with("[first=C:\\new][")) << whole;
      for (std::size_t size = row_start + 1; size < file.size(); ++size) {
        const std::string cut = Read(file.substr(0, size));
        EXPECT_TRUE(cut == whole || cut.starts_with(line)) << file.substr(0, size) << '\n' << cut;
      }
    }
  }
}

TEST(ImportFormats, AWholeRowNeedsNoLineEnd) {
  EXPECT_EQ(Read(FileHeader(Format::kCsv) + "a,1,,,,"), "[a=1]");
  EXPECT_EQ(Read(FileHeader(Format::kRawCsv) + "a,1,,,"), "[a=1]");
  EXPECT_EQ(Read("key,value,ttl\na,1\nb,2"), "[a=1][b=2]");
  EXPECT_TRUE(Read("key,value,ttl\na,1,\nb,2").starts_with("line 3: the file ends"));
}

TEST(ExportFormats, SpreadsheetsFindNoFormula) {
  for (const auto& [value, row] : Cases{
           {"plain, text", "k,\"plain, text\",,,,"},
           {"=1+1", "k,'=1+1,,,,yes"},
           {"-5", "k,-5,,,,"},
           {"+1.5e-3", "k,+1.5e-3,,,,"},
           {"-5+A1", "k,'-5+A1,,,,yes"},
           {"-e1", "k,'-e1,,,,yes"},
           {"-", "k,'-,,,,yes"},
           {" @A1", "k,' @A1,,,,yes"},
           {"＝1", "k,'＝1,,,,yes"},
           {"\tx", "k,\"'\tx\",,,,yes"},
           {"'quoted'", "k,''quoted',,,,yes"},
           {"a;=1", "k,,,,YTs9MQ==,"},
           {"a\n\"+1", "k,,,,YQoiKzE=,"},
           {"\xf8", "k,,,,'+A==,yes"},
       }) {
    for (const Format format : {Format::kCsv, Format::kSpreadsheet}) {
      std::string text;
      AppendRow(format, {"k", value}, text);
      EXPECT_EQ(text, row + (format == Format::kCsv ? "\n" : "\r\n"));
      EXPECT_EQ(Read(FileHeader(format) + text), "[k=" + value + ']');
    }
  }
}

TEST(ExportFormats, OnlyRawCsvLeavesAFormulaBare) {
  std::string tsv;
  AppendRow(Format::kTsv, {"@k", "=1"}, tsv);
  EXPECT_EQ(tsv, "'@k\t'=1\t\t\t\tyes\n");
  std::string raw = FileHeader(Format::kRawCsv);
  AppendRow(Format::kRawCsv, {"'k", "=1;=2"}, raw);
  EXPECT_EQ(raw, "key,value,expires_at,key_base64,value_base64\n'k,\"=1;=2\",,,\n");
  EXPECT_EQ(Read(raw), "['k==1;=2]");
}

TEST(ExportFormats, ALifetimeIsAnAbsoluteTime) {
  std::string text;
  AppendRow(Format::kJsonLines, {"k\xff", "\"\x1b\n", 9, {kIn2031 + 7}}, text);
  EXPECT_EQ(text,
            R"({"key_base64":"a/8=","value":"\"\u001b\n","expires_at":"2031-01-02T03:04:05.007Z"})"
            "\n");
}

}  // namespace
}  // namespace baton::shell
