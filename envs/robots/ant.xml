<!-- A trunk on four diagonal legs, each with a hip that swings and a knee that lifts. SI units, degrees. -->
<mujoco model="ant">
  <option timestep="0.025"/>

  <default>
    <joint armature="0.3" damping="3"/>
    <geom type="capsule" size="0.05" density="250" friction="1" solref="0.05 1" conaffinity="0"/>
    <motor ctrlrange="-1 1" gear="20"/>
    <default class="hip"><joint axis="0 0 1" range="-35 35" solreflimit="0.05 1"/></default>
    <default class="knee"><joint axis="0 1 0" range="-25 25" solreflimit="0.05 1"/></default>
    <default class="thigh"><geom fromto="0 0 0 0.25 0 0"/></default>
    <default class="shin"><geom fromto="0 0 0 0.25 0 -0.35"/></default>
  </default>

  <worldbody>
    <geom name="ground" type="plane" size="0 0 1" conaffinity="1"/>
    <body name="trunk" pos="0 0 0.45">
      <freejoint name="root"/>
      <geom name="trunk" type="box" size="0.18 0.18 0.07"/>

      <body name="front_left_thigh" pos="0.16 0.16 0" euler="0 0 45">
        <joint name="front_left_hip" class="hip"/>
        <geom class="thigh"/>
        <body name="front_left_shin" pos="0.25 0 0">
          <joint name="front_left_knee" class="knee"/>
          <geom class="shin"/>
        </body>
      </body>

      <body name="front_right_thigh" pos="0.16 -0.16 0" euler="0 0 -45">
        <joint name="front_right_hip" class="hip"/>
        <geom class="thigh"/>
        <body name="front_right_shin" pos="0.25 0 0">
          <joint name="front_right_knee" class="knee"/>
          <geom class="shin"/>
        </body>
      </body>

      <body name="back_left_thigh" pos="-0.16 0.16 0" euler="0 0 135">
        <joint name="back_left_hip" class="hip"/>
        <geom class="thigh"/>
        <body name="back_left_shin" pos="0.25 0 0">
          <joint name="back_left_knee" class="knee"/>
          <geom class="shin"/>
        </body>
      </body>

      <body name="back_right_thigh" pos="-0.16 -0.16 0" euler="0 0 -135">
        <joint name="back_right_hip" class="hip"/>
        <geom class="thigh"/>
        <body name="back_right_shin" pos="0.25 0 0">
          <joint name="back_right_knee" class="knee"/>
          <geom class="shin"/>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <motor joint="front_left_hip"/>
    <motor joint="front_left_knee"/>
    <motor joint="front_right_hip"/>
    <motor joint="front_right_knee"/>
    <motor joint="back_left_hip"/>
    <motor joint="back_left_knee"/>
    <motor joint="back_right_hip"/>
    <motor joint="back_right_knee"/>
  </actuator>
</mujoco>
