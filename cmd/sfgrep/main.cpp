#include <langinfo.h>

#include <clocale>

#include "base/quoting.hpp"
#include "cli/common_options.hpp"
#include "cli/filter_options.hpp"
#include "format/entry_json.hpp"
#include "grep/search.hpp"
#include "read/selection.hpp"

namespace sf {
namespace {

bool is_locale_utf8() {
  const locale_t own = ::newlocale(LC_CTYPE_MASK, "", nullptr);
  const bool is_utf8 = own != nullptr && std::string_view{::nl_langinfo_l(CODESET, own)} == "UTF-8";
  if (own != nullptr) ::freelocale(own);
  return is_utf8;
}

class GrepTool {
 public:
  Command describe(Console& console) {
    console_ = &console;
    Command command{
        .name = "sfgrep",
        .summary = "Search the files of a store, as grep -r does.",
        .usage = "BUNDLE [OPTION]... PATTERN [PATH]...\nBUNDLE [OPTION]... -e PATTERN... [PATH]...",
        .examples =
            "sfgrep logs.sf -n 'error.*disk' 2025/05\n"
            "sfgrep labels.sf -lF sandal --glob '*.json' --at v1",
        .run = [this](std::vector<std::string> operands) { run(std::move(operands)); }};
    PatternOptions& pattern = options_.pattern;
    command.option({"-e,--regexp", "PATTERN", "search for this; may be repeated",
                    [&](const std::string& text) { pattern.patterns.push_back(text); }, Completes::nothing,
                    true});
    command.flag("-E,--extended-regexp", "patterns are extended, not basic", is_extended_);
    command.flag("-F,--fixed-strings", "patterns are plain text", is_fixed_);
    command.flag("-P,--perl-regexp", "patterns are those of PCRE2", is_perl_);
    command.flag("-i,--ignore-case", "ignore case", pattern.ignores_case);
    command.flag("-v,--invert-match", "select the lines that do not match", options_.inverts);
    command.flag("-w,--word-regexp", "match only whole words", pattern.whole_words);
    command.flag("-x,--line-regexp", "match only whole lines", pattern.whole_lines);
    command.flag("-o,--only-matching", "print each match, not its line", only_matches_);
    command.flag("-n,--line-number", "print line numbers", options_.numbers_lines);
    command.flag("-c,--count", "print how many lines of each file are selected", counts_);
    command.flag("-l,--files-with-matches", "print the files that have such a line", lists_matching_);
    command.flag("-L,--files-without-match", "print the files that have none", lists_others_);
    command.flag("-q,--quiet", "print nothing, and stop at the first", is_quiet_);
    command.flag("-H,--with-filename", "print the name, also of a single file", with_names_);
    command.flag("-h,--no-filename", "print no names", without_names_);
    command.flag("-a,--text", "take binary files for text", binary_is_text_);
    command.flag("-I,--no-binary", "take binary files to have no match", skips_binary_);
    command.option(
        {"-m,--max-count", "N", "stop in each file after N lines",
         [this](const std::string& text) { options_.most_lines = parse_count(text, 0, UINT64_MAX); }});
    command.option({"-r,--recursive", "", "as for grep; it is always so", [](const std::string&) {}});
    common_.add_list(command, console);
    add_json_option(command, console);
    filters_.add_to(command);
    common_.add_reader(command, console);
    command.seldom =
        concat(FilterOptions::seldom,
               " --recursive --perl-regexp --line-regexp --with-filename --no-binary --max-count "
               "--files-from --type --size --newer --data");
    return command;
  }

 private:
  struct FoundOne : std::exception {};

  void settle_options(std::vector<std::string>& operands) {
    using Binary = SearchOptions::Binary;
    using Wants = SearchOptions::Wants;
    allow_only_one({{"-E", is_extended_}, {"-F", is_fixed_}, {"-P", is_perl_}});
    allow_only_one({{"-l", lists_matching_}, {"-L", lists_others_}});
    allow_only_one({{"-H", with_names_}, {"-h", without_names_}});
    allow_only_one({{"-a", binary_is_text_}, {"-I", skips_binary_}});
    PatternOptions& pattern = options_.pattern;
    if (pattern.patterns.empty()) {
      if (operands.empty()) throw UsageError{"the pattern is missing"};
      pattern.patterns.push_back(operands.front());
      operands.erase(operands.begin());
    }
    refuse_empty_paths(operands);
    pattern.syntax = is_extended_ ? PatternSyntax::extended
                     : is_fixed_  ? PatternSyntax::fixed
                     : is_perl_   ? PatternSyntax::perl
                                  : PatternSyntax::basic;
    pattern.is_utf8 = is_locale_utf8();
    options_.numbers_lines |= console_->json;
    options_.binary = binary_is_text_ ? Binary::text : skips_binary_ ? Binary::skip : Binary::hide;
    options_.wants = is_quiet_ || lists_matching_ || lists_others_ ? Wants::any
                     : counts_                                     ? Wants::count
                     : only_matches_                               ? Wants::matches
                                                                   : Wants::lines;
  }

  void run(std::vector<std::string> operands) {
    console_->final_status = [this](ExitStatus status) {
      return status != ExitStatus::ok && !(is_quiet_ && has_selected_) ? 2 : has_selected_ ? 0 : 1;
    };
    const StoreAddress& address = common_.take_bundle(operands);
    settle_options(operands);
    std::optional<PathList> list = common_.open_list(*console_);
    Store store{address};
    const Reader reader{store, common_.version};
    WorkerPool pool{common_.threads};
    StoreSearch search{
        reader,
        pool,
        options_,
        {std::bind_front(&GrepTool::print_hit, this), std::bind_front(&GrepTool::conclude, this)},
        *console_};
    const bool has_one_source = operands.size() == 1 && !list;
    bool names_file = false;
    std::erase_if(operands, [&](const std::string& operand) {
      const std::optional<Entry> entry = find_searchable(reader, operand);
      names_file = entry && entry->is_file();
      return !entry;
    });
    with_names_ |= !without_names_ && !(has_one_source && names_file);
    const bool has_refused_all = operands.empty() && console_->status() != ExitStatus::ok && !list;
    if (has_refused_all) return;
    visit_selection(
        reader,
        {operands, list ? &*list : nullptr, filters_.are_given() ? &filters_.for_version(reader) : nullptr},
        true, pool,
        {.found =
             [&](const Entry& entry) {
               if (entry.is_file()) search.add(entry);
             },
         .missing = [&](const std::string& path,
                        const std::exception_ptr& error) { console_->failed(path, error); }});
    note_if_cut(list, *console_);
    try {
      search.run();
    } catch (const FoundOne&) {
      return;
    }
  }

  /// grep would follow a symlink that is named, so passing over it must not look like no match.
  std::optional<Entry> find_searchable(const Version& version, const std::string& operand) {
    try {
      Entry entry = version.get(operand);
      if (!entry.is_file() && !entry.is_directory())
        throw PathError{"is a ", type_name(entry.attributes.mode), ", not a file"};
      return entry;
    } catch (const PathError& error) {
      console_->skipped(operand, error.what());
      return std::nullopt;
    }
  }

  void print_name(const std::string& path, char separator) {
    Output& out = console_->out();
    out.print(out.is_terminal() ? console_->shown(path) : path, console_->nul_separated ? '\0' : separator);
  }

  void print_hit(const std::string& path, uint64_t line_number, std::string_view text) {
    if (console_->json)
      return console_->object(
          [&](JsonWriter& json) { json.text("path", path).number("line", line_number).text("text", text); });
    Output& out = console_->out();
    if (with_names_) print_name(path, ':');
    if (options_.numbers_lines) out.print(line_number, ':');
    if (!out.is_terminal()) return out.print(text, '\n');
    // Tabs are harmless, and so is the CR of a line from Windows.
    text.remove_suffix(text.ends_with('\r') ? 1 : 0);
    while (text.contains('\t')) out.print(printable(take_until(text, '\t')), '\t');
    out.print(printable(text), '\n');
  }

  void conclude(const std::string& path, const FileVerdict& verdict) {
    const bool is_selected = verdict.selected_lines > 0;
    has_selected_ |= is_selected;
    if (is_quiet_ && is_selected) throw FoundOne{};
    if (verdict.has_hidden_lines) console_->note(concat(path, ": binary file matches"));
    const bool lists = lists_matching_ || lists_others_;
    if (is_quiet_ || (lists ? is_selected != lists_matching_ : !counts_)) return;
    if (console_->json) {
      return console_->object([&](JsonWriter& json) {
        json.text("path", path);
        if (!lists) json.number("count", verdict.selected_lines);
      });
    }
    if (lists || with_names_) print_name(path, lists ? '\n' : ':');
    if (!lists) console_->out().print(verdict.selected_lines, '\n');
  }

  Console* console_ = nullptr;
  CommonOptions common_;
  FilterOptions filters_;
  SearchOptions options_;
  bool is_extended_ = false;
  bool is_fixed_ = false;
  bool is_perl_ = false;
  bool only_matches_ = false;
  bool counts_ = false;
  bool lists_matching_ = false;
  bool lists_others_ = false;
  bool is_quiet_ = false;
  bool with_names_ = false;
  bool without_names_ = false;
  bool binary_is_text_ = false;
  bool skips_binary_ = false;
  bool has_selected_ = false;
};

}  // namespace
}  // namespace sf

int main(int argc, char** argv) {
  return sf::run_tool<sf::GrepTool>("sfgrep", argc, argv);
}
