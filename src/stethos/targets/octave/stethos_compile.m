function monitor = stethos_compile(specification, mission_time)
% STETHOS_COMPILE  Compile a specification file for STETHOS_RUN.
%   MONITOR = STETHOS_COMPILE('uas.stx')
%   MONITOR = STETHOS_COMPILE('uas.stx', '600s') also states the mission time.
%
%   MONITOR.inputs names the columns that STETHOS_RUN takes, in order.
  image = [tempname() '.stxi'];
  words = {'compile', '--json', '-o', image};
  if nargin > 1
    words = [words, {'--mission-time', num2str(mission_time)}];
  end
  facts = jsondecode(stethos_call([words, {'--', specification}]));
  remove = onCleanup(@() delete(image));
  file = fopen(image, 'r');
  monitor.image = fread(file, Inf, '*uint8');
  fclose(file);
  monitor.inputs = facts.columns(:)';
end
