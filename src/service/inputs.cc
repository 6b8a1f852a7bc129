#include "service/inputs.h"

#include <fnmatch.h>

#include <filesystem>
#include <fstream>
#include <iostream>

#include "base/text.h"
#include "push/spool.h"
#include "storage/local_store.h"
#include "storage/location.h"

namespace calve::service {
namespace {

// Such as _SUCCESS, .DS_Store and Excel's lock files.
bool is_bookkeeping(std::string_view path_in_folder) {
  return std::ranges::any_of(path_in_folder | std::views::split('/'), [](const auto& step) {
    const std::string_view name(step);
    return name.starts_with('.') || name.starts_with('_') || name.starts_with("~$");
  });
}

// As a shell matches, where a step "**" stands for any number of folders.
bool matches_steps(std::span<const std::string> pattern, std::span<const std::string> path) {
  if (pattern.empty() || path.empty()) return pattern.empty() && path.empty();
  const bool is_match = fnmatch(pattern[0].c_str(), path[0].c_str(), FNM_PERIOD) == 0;
  if (pattern[0] != "**") return is_match && matches_steps(pattern.subspan(1), path.subspan(1));
  return matches_steps(pattern.subspan(1), path) ||
         (is_match && (path.size() + pattern.size() == 2 || matches_steps(pattern, path.subspan(1))));
}

bool matches_pattern(std::string_view pattern, std::string_view path) {
  return matches_steps(split(pattern, '/'), split(path, '/'));
}

// Relative to it, and through links too.
std::set<std::string> files_within(const std::filesystem::path& folder) {
  std::set<std::string> within;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(
           folder, std::filesystem::directory_options::follow_directory_symlink)) {
    if (entry.is_regular_file()) within.insert(entry.path().lexically_relative(folder));
  }
  return within;
}

// glob() would pass in silence over a folder that it may not search.
std::set<std::string> paths_that_match(const std::filesystem::path& pattern) {
  std::set<std::string> matches{pattern.root_path()};
  for (const std::filesystem::path& step : pattern.relative_path()) {
    for (const std::filesystem::path so_far : std::exchange(matches, {})) {
      const std::filesystem::path folder = so_far.empty() ? "." : so_far;
      if (!is_directory(folder)) continue;
      if (step.native().find_first_of("*?[\\") == std::string::npos) {
        if (exists(symlink_status(folder / step))) matches.insert(so_far / step);
        continue;
      }
      for (const auto& entry : std::filesystem::directory_iterator(folder)) {
        const std::filesystem::path name = entry.path().filename();
        if (fnmatch(step.c_str(), name.c_str(), FNM_PERIOD) == 0) matches.insert(so_far / name);
      }
    }
  }
  matches.erase("");
  return matches;
}

Result<files::Input> spool_stream(std::istream& stream, std::string name) {
  const auto spool = CALVE_TRY(push::Spool::create());
  std::vector<char> buffer(1_MiB);
  while (stream.read(buffer.data(), std::ssize(buffer)) || stream.gcount() > 0)
    CALVE_TRY(spool->append({buffer.data(), static_cast<size_t>(stream.gcount())}));
  // std::cin reads through stdio, and takes a failure there for the end.
  if (!stream.eof() || (&stream == &std::cin && std::ferror(stdin) != 0))
    return fail(ErrorKind::invalid, "{} cannot be read to its end; save it to a file, and load that", name);
  return push::Spool::as_input(spool, std::move(name));
}

class InputFinder {
 public:
  explicit InputFinder(std::shared_ptr<storage::ObjectStore> store) : store_(std::move(store)) {}

  Result<> add(const std::string& name) try {
    matches_ = 0;
    // It would pass for "*", and leave out the files further down.
    if (std::ranges::any_of(split(name, '/'),
                            [](const std::string& step) { return step != "**" && step.contains("**"); })) {
      return fail(ErrorKind::invalid, "in {}, ** must stand alone between slashes, as in exports/**/*.csv",
                  name);
    }
    if (name == "-") {
      if (seen_.insert(name).second) inputs_.push_back(CALVE_TRY(spool_stream(std::cin, "standard input")));
      return {};
    }
    if (name.starts_with("file://")) return add(name.substr(std::string_view("file://").size()));
    CALVE_TRY(name.contains("://") ? add_objects(name) : add_paths(name));
    if (matches_ > 0) return {};
    return fail(ErrorKind::invalid, "there is no file {}; check the name, or pass - for standard input",
                name);
  } catch (const std::filesystem::filesystem_error& error) {
    return fail(ErrorKind::invalid, "{} cannot be read: {}", error.path1().string(), error.code().message());
  }

  std::vector<files::Input> take() { return std::move(inputs_); }

 private:
  void add_file(std::string name, const std::string& location) {
    ++matches_;
    if (!seen_.insert(location).second) return;
    inputs_.push_back(
        {std::move(name), [store = store_, location] -> Result<std::shared_ptr<const storage::ObjectReader>> {
           return store->open(location);
         }});
  }

  Result<> add_objects(const std::string& url) {
    if (const auto address = storage::Address::parse(url); !address)
      return fail(ErrorKind::invalid, "{}", address.error().message);
    const size_t wildcard = url.find_first_of("*?[");
    if (!url.ends_with('/')) {
      const auto opened = store_->open(url);
      if (opened) return add_file(url, url), Result<>();
      if (opened.error().kind != ErrorKind::not_found && wildcard == std::string::npos)
        return std::unexpected(opened.error());
    }
    const bool is_folder = wildcard == std::string::npos;
    const std::string folder =
        is_folder && !url.ends_with('/') ? url : url.substr(0, url.rfind('/', wildcard));
    for (const storage::ObjectInfo& object : CALVE_TRY(store_->list(folder))) {
      const bool is_wanted = is_folder ? !is_bookkeeping(object.location.substr(folder.size()))
                                       : matches_pattern(url, object.location);
      if (is_wanted && !object.location.ends_with('/')) add_file(object.location, object.location);
    }
    return {};
  }

  Result<> add_paths(const std::string& pattern) {
    if (std::error_code ignored; std::filesystem::exists(pattern, ignored)) return add_path(pattern);
    if (pattern.contains("**")) return add_paths_at_any_depth(pattern);
    for (const std::string& path : paths_that_match(pattern)) CALVE_TRY(add_path(path));
    return {};
  }

  Result<> add_paths_at_any_depth(const std::string& pattern) {
    const size_t start = pattern.rfind('/', pattern.find_first_of("*?[")) + 1;
    const std::filesystem::path folder = start == 0 ? "./" : pattern.substr(0, start);
    for (const std::string& file : files_within(folder)) {
      if (matches_pattern(pattern.substr(start), file)) CALVE_TRY(add_path(folder / file));
    }
    return {};
  }

  Result<> add_path(const std::filesystem::path& path) {
    if (std::filesystem::is_regular_file(path)) {
      add_file(path, storage::local_location(std::filesystem::canonical(path)));
    } else if (std::filesystem::is_directory(path)) {
      for (const std::string& file : files_within(path)) {
        if (!is_bookkeeping(file)) CALVE_TRY(add_path(path / file));
      }
    } else {
      std::ifstream pipe(path, std::ios::binary);
      inputs_.push_back(CALVE_TRY(spool_stream(pipe, path)));
      ++matches_;
    }
    return {};
  }

  std::shared_ptr<storage::ObjectStore> store_;
  std::vector<files::Input> inputs_;
  std::set<std::string> seen_;
  size_t matches_ = 0;  // Of the name in hand.
};

}  // namespace

Result<std::vector<files::Input>> find_inputs(const std::vector<std::string>& names,
                                              const std::shared_ptr<storage::ObjectStore>& store) {
  InputFinder finder(store);
  for (const std::string& name : names) CALVE_TRY(finder.add(name));
  return finder.take();
}

}  // namespace calve::service
