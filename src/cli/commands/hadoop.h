/* hadoop.h: the commands that stand in for Hadoop's. Each returns the exit status. */
#ifndef QN_CLI_HADOOP_H
#define QN_CLI_HADOOP_H

#include "streaming/hadoop/paths.h"

/* Whether `program`, an argv[0], is hadoop, mapred or hdfs; and what quern then does. */
bool qn_is_hadoop_name(const char *program);
int qn_hadoop_main(char **argv);

/* Paths without a scheme are in the `usual` file system. */
int qn_run_streaming(const char *const *words, qn_file_system usual);

#endif
