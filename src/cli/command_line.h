#pragma once

namespace calve::cli {

// Runs the command that the words name, and gives the exit status.
int execute(int count, char** words);

}  // namespace calve::cli
