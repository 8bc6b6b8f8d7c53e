<!-- The built-in ANYmal C, with its colliders only, for deploy.py. -->
<mujoco model="anymal_c">
  <compiler angle="radian"/>
  <option timestep="0.002" cone="elliptic" impratio="10"/>
  <default><geom contype="0" solref="0.005 1.5"/></default>
  <worldbody>
    <geom type="plane" size="0 0 1" contype="1"/>
    <body name="base" pos="0 0 0.62">
      <inertial mass="26.37317" pos="-0.01779 -0.00018 0.0085" fullinertia="0.216712 1.78516 1.8337 0.009224 0.058933 -0.000164"/>
      <freejoint/>
      <geom type="box" size="0.47 0.14 0.09"/>
      <body name="LF_HIP" pos="0.2999 0.104 0">
        <inertial mass="2.781" pos="0.05666 0.01739 -0.00046" fullinertia="0.003296 0.004938 0.005833 -4.5e-05 -9.8e-05 0.000136"/>
        <joint name="LF_HAA" axis="1 0 0" range="-0.72 0.49"/>
        <body name="LF_THIGH" pos="0.0599 0.08381 0">
          <inertial mass="3.071" pos="-5e-05 0.03081 -0.2457" fullinertia="0.029904 0.029564 0.004861 -4.4e-05 -9.4e-05 0.004142"/>
          <joint name="LF_HFE" axis="0 1 0" range="-9.42478 9.42478"/>
          <geom type="capsule" size="0.04" fromto="0 0.04 0 0 0.03 -0.26"/>
          <body name="LF_SHANK" pos="0 0.1003 -0.285">
            <inertial mass="0.33842" pos="0.03453 0.00686 0.00098" fullinertia="0.000329 0.001112 0.000896 2.1e-05 1.3e-05 0"/>
            <joint name="LF_KFE" axis="0 1 0" range="-9.42478 9.42478"/>
            <body name="LF_FOOT" pos="0.08795 0.01305 -0.33797">
              <inertial mass="0.25" pos="0.00948 -0.00948 0.1468" fullinertia="0.003172 0.003172 8.32e-05 2.6e-06 6.8e-05 6.8e-05"/>
              <geom type="capsule" size="0.0175" fromto="0 0 0.07 0 0 0.3"/>
              <geom size="0.03" pos="0 0 0.0225"/>
            </body>
          </body>
        </body>
      </body>
      <body name="RF_HIP" pos="0.2999 -0.104 0">
        <inertial mass="2.781" pos="0.05666 -0.01739 -0.00046" fullinertia="0.003296 0.004938 0.005833 4.5e-05 -9.8e-05 -0.000136"/>
        <joint name="RF_HAA" axis="1 0 0" range="-0.49 0.72"/>
        <body name="RF_THIGH" pos="0.0599 -0.08381 0">
          <inertial mass="3.071" pos="-5e-05 -0.03081 -0.2457" fullinertia="0.029904 0.029564 0.004861 4.4e-05 -9.4e-05 -0.004142"/>
          <joint name="RF_HFE" axis="0 1 0" range="-9.42478 9.42478"/>
          <geom type="capsule" size="0.04" fromto="0 -0.04 0 0 -0.03 -0.26"/>
          <body name="RF_SHANK" pos="0 -0.1003 -0.285">
            <inertial mass="0.33842" pos="0.03453 -0.00686 0.00098" fullinertia="0.000329 0.001112 0.000896 -2.1e-05 1.3e-05 0"/>
            <joint name="RF_KFE" axis="0 1 0" range="-9.42478 9.42478"/>
            <body name="RF_FOOT" pos="0.08795 -0.01305 -0.33797">
              <inertial mass="0.25" pos="0.00948 0.00948 0.1468" fullinertia="0.003172 0.003172 8.32e-05 -2.6e-06 6.8e-05 -6.8e-05"/>
              <geom type="capsule" size="0.0175" fromto="0 0 0.07 0 0 0.3"/>
              <geom size="0.03" pos="0 0 0.0225"/>
            </body>
          </body>
        </body>
      </body>
      <body name="LH_HIP" pos="-0.2999 0.104 0">
        <inertial mass="2.781" pos="-0.05666 0.01739 -0.00046" fullinertia="0.003296 0.004938 0.005833 4.5e-05 9.8e-05 0.000136"/>
        <joint name="LH_HAA" axis="1 0 0" range="-0.72 0.49"/>
        <body name="LH_THIGH" pos="-0.0599 0.08381 0">
          <inertial mass="3.071" pos="5e-05 0.03081 -0.2457" fullinertia="0.029904 0.029564 0.004861 4.4e-05 9.4e-05 0.004142"/>
          <joint name="LH_HFE" axis="0 1 0" range="-9.42478 9.42478"/>
          <geom type="capsule" size="0.04" fromto="0 0.04 0 0 0.03 -0.26"/>
          <body name="LH_SHANK" pos="0 0.1003 -0.285">
            <inertial mass="0.33842" pos="-0.03453 0.00686 0.00098" fullinertia="0.000329 0.001112 0.000896 -2.1e-05 -1.3e-05 0"/>
            <joint name="LH_KFE" axis="0 1 0" range="-9.42478 9.42478"/>
            <body name="LH_FOOT" pos="-0.08795 0.01305 -0.33797">
              <inertial mass="0.25" pos="-0.00948 -0.00948 0.1468" fullinertia="0.003172 0.003172 8.32e-05 -2.6e-06 -6.8e-05 6.8e-05"/>
              <geom type="capsule" size="0.0175" fromto="0 0 0.07 0 0 0.3"/>
              <geom size="0.03" pos="0 0 0.0225"/>
            </body>
          </body>
        </body>
      </body>
      <body name="RH_HIP" pos="-0.2999 -0.104 0">
        <inertial mass="2.781" pos="-0.05666 -0.01739 -0.00046" fullinertia="0.003296 0.004938 0.005833 -4.5e-05 9.8e-05 -0.000136"/>
        <joint name="RH_HAA" axis="1 0 0" range="-0.49 0.72"/>
        <body name="RH_THIGH" pos="-0.0599 -0.08381 0">
          <inertial mass="3.071" pos="5e-05 -0.03081 -0.2457" fullinertia="0.029904 0.029564 0.004861 -4.4e-05 9.4e-05 -0.004142"/>
          <joint name="RH_HFE" axis="0 1 0" range="-9.42478 9.42478"/>
          <geom type="capsule" size="0.04" fromto="0 -0.04 0 0 -0.03 -0.26"/>
          <body name="RH_SHANK" pos="0 -0.1003 -0.285">
            <inertial mass="0.33842" pos="-0.03453 -0.00686 0.00098" fullinertia="0.000329 0.001112 0.000896 2.1e-05 -1.3e-05 0"/>
            <joint name="RH_KFE" axis="0 1 0" range="-9.42478 9.42478"/>
            <body name="RH_FOOT" pos="-0.08795 -0.01305 -0.33797">
              <inertial mass="0.25" pos="-0.00948 0.00948 0.1468" fullinertia="0.003172 0.003172 8.32e-05 2.6e-06 -6.8e-05 -6.8e-05"/>
              <geom type="capsule" size="0.0175" fromto="0 0 0.07 0 0 0.3"/>
              <geom size="0.03" pos="0 0 0.0225"/>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
