#include "ctl/commands/cli/entry.h"
#include "ctl/commands/verbs.h"

int main(int argc, char **argv)
{
    return entry_main(verbs, argc, argv);
}
