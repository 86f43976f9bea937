#include "base/quoting.hpp"
#include "cli/command.hpp"
#include "tree/history.hpp"

namespace sf {
namespace {

void offer_entries(Store& store, const std::string& start,
                   const std::function<void(std::string_view)>& offer) {
  constexpr size_t most = 1000;
  const std::string_view typed_directory =
      std::string_view{start}.substr(0, start.size() - name_of(start).size());
  const std::string directory = EntryPath::parse(concat("./", typed_directory)).str();
  const std::string_view after = name_of(start);
  const Version version{store};
  std::vector<Entry> found = version.children(directory, after, most, Detail::listing);
  if (const auto exact = after.empty() ? std::nullopt : version.find(join_path(directory, after)))
    found.push_back(*exact);
  for (const Entry& entry : found)
    offer(concat(typed_directory, name_of(entry.path), entry.is_directory() ? "/" : ""));
}

}  // namespace

bool print_completions(const Command& command, std::span<const std::string> words, Console& console) {
  if (words.empty()) return false;
  const std::string& start = words.back();
  const auto offer = [&](std::string_view word) {
    if (word.starts_with(start) && !needs_quoting(word)) console.line(word);
  };
  const Option* awaiting = nullptr;
  std::vector<std::string> operands;
  for (const std::string& word : words.first(words.size() - 1)) {
    if (std::exchange(awaiting, nullptr) != nullptr) continue;
    if (const Option* option = command.option_named(word); option != nullptr && !option->value.empty())
      awaiting = option;
    if (!word.starts_with('-')) operands.push_back(word);
  }
  if (awaiting == nullptr && start.starts_with('-')) {
    for (const Option& option : command.options) {
      for (std::string_view names = option.names; !names.empty();) offer(take_until(names, ','));
    }
    for (const char* name : {"-h", "--help", "--help-all", "--version"}) offer(name);
    return true;
  }
  const Completes kind = awaiting != nullptr ? awaiting->completes
                         : operands.empty()  ? Completes::file
                                             : command.operands;
  if (kind == Completes::choice && awaiting != nullptr) {
    for (std::string_view choices = awaiting->value; !choices.empty();) offer(take_until(choices, '|'));
  } else if ((kind == Completes::entry || kind == Completes::version) && !operands.empty()) {
    Store store{{.bundle = operands[0]}};
    if (kind == Completes::entry) offer_entries(store, start, offer);
    for (const Tag& tag : kind == Completes::version ? list_tags(store) : std::vector<Tag>{}) offer(tag.name);
  }
  return kind != Completes::file;
}

}  // namespace sf
