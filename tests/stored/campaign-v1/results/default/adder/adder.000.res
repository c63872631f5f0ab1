scenarioInfo @0 <SL> format = 1, algorithm = default, system = adder, scenario = adder.000, fingerprint = eacd14259e7b4f92;
sensors @0 { a0 = false, a1 = false, b0 = true, b1 = true, cin = false, s0 = true, s1 = true, cout = false };
faultInjection @5000 <SDS> isInjection = true, fault = { s1 = faulty };
sensors @6000 { a0 = false, a1 = false, b0 = true, b1 = true, cin = false, s0 = true, s1 = false, cout = false };
diagnosis @6000 <DA> detection = true, isolation = true, candidates = { { s1 = faulty } [weight = 0.5], { half1 = faulty } [weight = 0.5] };
scenarioStatus @6000 <SDS> SCENARIO_ENDED;
profilingInfo @6000 <SL> cpuTime = 1.582, maxMem = 41836;
