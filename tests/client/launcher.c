// usage: launcher CALL PROGRAM
// Starts PROGRAM through one of the C library's calls, with an empty environment and the argument "word".
#define _GNU_SOURCE
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **arguments) {
  if (count != 3) return 2;
  const char *call = arguments[1];
  char *program = arguments[2], *words[] = {program, "word", NULL}, *none[] = {NULL}, *command;
  if (asprintf(&command, "%s word", program) < 0) return 2;
  pid_t child;
  int status = 1;
  clearenv();

  if (!strcmp(call, "execve")) execve(program, words, NULL);
  if (!strcmp(call, "execv")) execv(program, words);
  if (!strcmp(call, "execvp")) execvp(program, words);
  if (!strcmp(call, "execvpe")) execvpe(program, words, none);
  if (!strcmp(call, "execl")) execl(program, program, "word", NULL);
  if (!strcmp(call, "execlp")) execlp(program, program, "word", NULL);
  if (!strcmp(call, "execle")) execle(program, program, "word", NULL, none);
  if (!strcmp(call, "fexecve")) fexecve(open(program, O_RDONLY), words, none);
  if (!strcmp(call, "execveat")) execveat(open("/", O_RDONLY), program + 1, words, none, 0);
  if (!strcmp(call, "posix_spawn") && !posix_spawn(&child, program, NULL, NULL, words, none)) wait(&status);
  if (!strcmp(call, "posix_spawnp") && !posix_spawnp(&child, program, NULL, NULL, words, none)) wait(&status);
  if (!strcmp(call, "system")) status = system(command);
  if (!strcmp(call, "popen")) status = pclose(popen(command, "w"));
  return status != 0;
}
