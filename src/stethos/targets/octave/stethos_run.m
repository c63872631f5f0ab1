function [verdicts, names, status] = stethos_run(monitor, samples, ending)
% STETHOS_RUN  Run a compiled specification on a matrix of samples.
%   [VERDICTS, NAMES, STATUS] = STETHOS_RUN(MONITOR, SAMPLES)
%   STETHOS_RUN(MONITOR, SAMPLES, 'finite') stops windows at the last step.
%
%   SAMPLES has a row for each step and a column for each of MONITOR.inputs, with NaN for unknown.
%   Use a cell array where an input is a string.
%   VERDICTS has a column for each of NAMES: a requirement's 1, 0 or NaN, and then each
%   posterior. STATUS has each requirement's status.
  if nargin < 3
    ending = 'open';
  end
  if size(samples, 2) ~= numel(monitor.inputs)
    error('stethos:columns', 'give a column for each of: %s', strjoin(monitor.inputs, ', '));
  end
  stem = tempname();
  [image, log, table] = deal([stem '.stxi'], [stem '.csv'], [stem '.tsv']);
  file = fopen(image, 'w');
  fwrite(file, monitor.image);
  fclose(file);
  file = fopen(log, 'w');
  remove = onCleanup(@() delete([stem '.*']));
  write_row(file, monitor.inputs);
  if iscell(samples)
    for row = 1:size(samples, 1)
      write_row(file, samples(row, :));
    end
  else
    fprintf(file, [strjoin(repmat({'%.17g'}, 1, size(samples, 2)), ',') '\n'], double(samples)');
  end
  fclose(file);
  words = {'monitor', image, log, '--end', ending, '--step-table', table, '--json', '--explain', '0'};
  result = jsondecode(stethos_call(words));
  status = cellfun(@(each) each.status, struct2cell(result.specs)', 'UniformOutput', false);
  file = fopen(table, 'r');
  names = strsplit(fgetl(file), sprintf('\t'));
  verdicts = reshape(fscanf(file, '%f'), numel(names), [])';
  fclose(file);
  first = find(strcmp(names, 'step'), 1) + 1;
  [names, verdicts] = deal(names(first:end), verdicts(:, first:end));
end

function write_row(file, cells)
  for i = 1:numel(cells)
    if ischar(cells{i})
      cells{i} = ['"' strrep(cells{i}, '"', '""') '"'];
    else
      cells{i} = sprintf('%.17g', cells{i});
    end
  end
  fprintf(file, '%s\n', strjoin(cells, ','));
end
