function printed = stethos_call(words)
% Runs the stethos command, which the STETHOS environment variable can name, and gives its output.
  program = getenv('STETHOS');
  if isempty(program)
    program = 'stethos';
  end
  errors = tempname();
  quoted = cellfun(@quote, [{program}, words], 'UniformOutput', false);
  [status, printed] = system([strjoin(quoted, ' ') ' 2>' quote(errors)]);
  message = strtrim(fileread(errors));
  delete(errors);
  if status > 1
    error('stethos:failed', '%s', message);
  elseif ~isempty(message)
    warning('stethos:warning', '%s', message);
  end
end

function text = quote(word)
  if ~ispc()
    text = ['''' strrep(word, '''', '''\''''') ''''];
  elseif any(word == '"' | word == '%')
    error('stethos:name', 'a name cannot hold " or %%: %s', word);
  else
    text = ['"' word '"'];
  end
end
